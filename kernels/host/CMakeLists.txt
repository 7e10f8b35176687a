set(x86 OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(x86 ON)
  add_compile_options(-mprfchw)  # used only where machine.cpp finds it
endif()

add_library(rankproof_host SHARED
  api.cpp communicator.cpp direct.cpp machine.cpp pairs.cpp staged.cpp task.cpp waiter.cpp windows.cpp
  ../common/shared_memory.cpp)
# One translation unit: it builds faster, and a small collective is inlined from its checks to its flag.
set_target_properties(rankproof_host PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(rankproof_host PRIVATE ../common)
target_link_libraries(rankproof_host PRIVATE Threads::Threads)

# The same loops, once for each vector unit; machine.cpp picks one at run time.
function(add_vector_unit name)
  add_library(vector_${name} OBJECT vector_unit.cpp)
  target_compile_definitions(vector_${name} PRIVATE VECTOR_UNIT=${name})
  target_compile_options(vector_${name} PRIVATE $<$<CONFIG:Release>:-O2> ${ARGN})
  target_link_libraries(rankproof_host PRIVATE vector_${name})
endfunction()

add_vector_unit(portable)
option(RANKPROOF_X86_VECTORS "Build the AVX2 and AVX-512 loops" ON)
if(RANKPROOF_X86_VECTORS AND x86)
  target_compile_definitions(rankproof_host PRIVATE RANKPROOF_X86_VECTORS)
  add_vector_unit(avx2 -mavx2 -mf16c)
  add_vector_unit(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
