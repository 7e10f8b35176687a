# The stress program, linked with the host kernels as kernels/CMakeLists.txt builds them.
cmake_minimum_required(VERSION 3.24)
project(stress LANGUAGES CXX)

set(KERNELS ${CMAKE_CURRENT_SOURCE_DIR}/../../../kernels)
set(RANKPROOF_WERROR ON CACHE BOOL "")
add_subdirectory(${KERNELS} kernels)

add_executable(stress main.cpp)
target_compile_features(stress PRIVATE cxx_std_17)
target_compile_options(stress PRIVATE -Wall -Wextra -Werror)
target_include_directories(stress PRIVATE ${KERNELS}/include ${KERNELS}/common ${KERNELS}/host)
target_link_libraries(stress PRIVATE rankproof_host pthread)
