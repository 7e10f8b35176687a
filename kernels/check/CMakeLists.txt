add_library(rankproof_check SHARED check.cpp
  ../executor/buffers.cpp ../executor/executor.cpp ../executor/guard_pages.cpp ../executor/user_ops.cpp)
set_target_properties(rankproof_check PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(rankproof_check PRIVATE .)
target_link_libraries(rankproof_check PRIVATE Threads::Threads)
target_compile_options(rankproof_check PRIVATE $<$<CONFIG:Release>:-O2>)

# The same loops, once for each vector unit. -O3 takes much longer over them, for little gain.
function(add_vector_unit name bytes)
  add_library(vector_${name} OBJECT vector_unit.cpp)
  target_compile_definitions(vector_${name} PRIVATE VECTOR_UNIT=${name} VECTOR_BYTES=${bytes})
  target_compile_options(vector_${name} PRIVATE "$<$<CONFIG:Release>:-O2;-ftree-vectorize>" -fno-strict-aliasing ${ARGN})
  target_link_libraries(rankproof_check PRIVATE vector_${name})
endfunction()

add_vector_unit(portable 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_vector_unit(avx2 32 -mavx2)
  add_vector_unit(avx512 64 -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
