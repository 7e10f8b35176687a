# The build for an NPU. rankproof.toolchain makes bisheng the C++ compiler, and passes ASCEND_HOME and PTO_INCLUDE.
set(toolkit ${ASCEND_HOME}/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux)

# PTO comes first, so that a checkout of it wins over CANN's copy. The rest is what CANN's own headers reach for.
target_include_directories(${target} SYSTEM PRIVATE
  ${PTO_INCLUDE}
  ${ASCEND_HOME}/include ${ASCEND_HOME}/include/hccl /usr/local/Ascend/driver/kernel/inc
  ${ASCEND_HOME}/pkg_inc ${ASCEND_HOME}/pkg_inc/profiling ${ASCEND_HOME}/pkg_inc/runtime/runtime
  ${toolkit}/asc ${toolkit}/asc/include ${toolkit}/asc/include/interface ${toolkit}/asc/include/utils
  ${toolkit}/asc/impl/basic_api
  ${toolkit}/ascendc/include ${toolkit}/ascendc/include/basic_api ${toolkit}/ascendc/include/basic_api/impl
  ${toolkit}/include/ascendc ${toolkit}/include/ascendc/basic_api
  ${ASCEND_HOME}/tools/tikcpp/ascendc_kernel/include ${ASCEND_HOME}/compiler/tikcpp/ascendc_kernel/include)

target_compile_options(${target} PRIVATE
  -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong "SHELL:-include stdint.h" "SHELL:-include stddef.h"
  -Wno-macro-redefined -Wno-ignored-attributes -Wno-non-c-typedef-for-linkage -Wno-braced-scalar-init)

# The runtime finds a kernel by its symbol, so this file's are not hidden.
set(kernel_options
  -xcce -Xhost-start -Xhost-end --cce-aicore-arch=${core_architecture} -fvisibility=default
  -mllvm -cce-aicore-stack-size=0x8000
  -mllvm -cce-aicore-function-stack-size=0x8000
  -mllvm -cce-aicore-record-overflow=true
  -mllvm -cce-aicore-addr-transform
  -mllvm -cce-aicore-dcci-insert-for-scalar=false)
set_source_files_properties(${kernel_source} PROPERTIES COMPILE_OPTIONS "${kernel_options}"
                                                        SKIP_UNITY_BUILD_INCLUSION ON)

# HCCL declares its functions weak, which would let the linker drop the library that defines them.
target_link_options(${target} PRIVATE --cce-fatobj-link LINKER:--no-as-needed)
target_link_directories(${target} PRIVATE ${ASCEND_HOME}/lib64)
target_link_libraries(${target} PRIVATE runtime ascendcl hcomm nnopbase c_sec stdc++ m dl)
