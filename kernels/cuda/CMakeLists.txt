# cuda: peer/ on a GPU. cuda-sim: the same files on sim/, a model of the CUDA runtime. nccl-*: nccl/ on GPUs.
set(host_sources ../common/device_api.cpp ../common/device_call.cpp runtime/comm.cpp runtime/device.cpp)
set(device_sources runtime/check.cu)
if(RANKPROOF_LIBRARY STREQUAL "nccl-local")
  list(APPEND host_sources nccl/status.cpp nccl/enqueue.cpp nccl/clique.cpp nccl/local_comm.cpp)
elseif(RANKPROOF_LIBRARY STREQUAL "nccl-native")
  list(APPEND host_sources nccl/status.cpp nccl/enqueue.cpp nccl/graphs.cpp nccl/native_comm.cpp)
else()
  list(APPEND host_sources peer/peer_comm.cpp peer/window.cpp)
  list(APPEND device_sources peer/kernels.cu)
endif()

# The tests also set this for nccl-*, with an NCCL_LIBRARY of their own that holds the model.
option(RANKPROOF_CUDA_SIM "Build on the model of the CUDA runtime" OFF)
if(RANKPROOF_LIBRARY STREQUAL "cuda-sim")
  set(RANKPROOF_CUDA_SIM ON)
endif()
if(NOT RANKPROOF_CUDA_SIM)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
endif()

string(REPLACE "-" "_" target rankproof_${RANKPROOF_LIBRARY})
add_library(${target} SHARED ${host_sources} ${device_sources})
target_include_directories(${target} PRIVATE . ../common ../check)
target_link_libraries(${target} PRIVATE Threads::Threads)
target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
# Parsing the standard headers once, not once a file, is most of the build time.
set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(${device_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(RANKPROOF_CUDA_SIM)
  set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CXX SKIP_UNITY_BUILD_INCLUSION OFF)
  if(NCCL_LIBRARY)
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default) # it shares the model's threadIdx
  else()
    target_sources(${target} PRIVATE sim/grid.cpp sim/memory.cpp sim/streams.cpp)
  endif()
  target_include_directories(${target} PRIVATE sim/include)
  # A misaligned access traps, as on a GPU.
  target_compile_options(${target} PRIVATE -O1 -fsanitize=alignment -fsanitize-undefined-trap-on-error
                                           -fno-strict-aliasing -Wno-unknown-pragmas)
else()
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra;-Xptxas=--warn-on-spills,--warn-on-local-memory-usage>")
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
endif()

if(NCCL_LIBRARY)
  # As a RUNPATH, the folder that it was built against gives way to LD_LIBRARY_PATH.
  target_link_options(${target} PRIVATE LINKER:--enable-new-dtags)
  target_include_directories(${target} SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${NCCL_LIBRARY})
endif()
