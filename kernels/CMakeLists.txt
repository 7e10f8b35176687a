# One build folder makes one library for one SoC; rankproof.toolchain passes the settings.
cmake_minimum_required(VERSION 3.24)
project(rankproof LANGUAGES CXX)

set(RANKPROOF_FOLDER host CACHE STRING "The folder under kernels/ that defines the library")
set(RANKPROOF_LIBRARY host CACHE STRING "The library to build")
option(RANKPROOF_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_COMPILE_WARNING_AS_ERROR ${RANKPROOF_WERROR})

# A switch that forgets an op must not build.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror=switch>")
include_directories(include)
find_package(Threads REQUIRED)

add_subdirectory(${RANKPROOF_FOLDER})
