# ascend: device/ and runtime/ on an NPU. ascend-sim: the same files on sim/, a model of PTO, ACL and HCCL.
if(ASCEND_GENERATION STREQUAL "A5")
  set(engine urma)
  set(core_architecture dav-c310-vec)
  set(memory_model REGISTER_BASE)
else()
  set(engine sdma)
  set(core_architecture dav-c220-vec)
  set(memory_model MEMORY_BASE)
endif()

string(REPLACE "-" "_" target rankproof_${RANKPROOF_LIBRARY})
set(kernel_source device/all_gather.cpp)
add_library(${target} SHARED ${kernel_source} runtime/comm.cpp runtime/hccl_comm.cpp runtime/npu.cpp
                             runtime/${engine}_window.cpp ../common/device_api.cpp ../common/device_call.cpp)
target_include_directories(${target} PRIVATE . ../common)
target_compile_definitions(${target} PRIVATE RANKPROOF_ENGINE=${engine} ${memory_model})
target_link_libraries(${target} PRIVATE Threads::Threads)
# Parsing the standard headers once, not once a file, is most of the build time.
set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(RANKPROOF_LIBRARY STREQUAL "ascend-sim")
  target_sources(${target} PRIVATE sim/acl.cpp sim/core.cpp sim/dma.cpp sim/hccl.cpp ../common/shared_memory.cpp)
  target_include_directories(${target} PRIVATE sim/include)
  target_compile_definitions(${target} PRIVATE RANKPROOF_SIMULATED_SOC="${ASCEND_SOC}"
                                               RANKPROOF_SIMULATED_GENERATION="${ASCEND_GENERATION}")
  target_compile_options(${target} PRIVATE -Og)  # its time goes to memcpy and to barriers
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
else()
  include(bisheng.cmake)
endif()
