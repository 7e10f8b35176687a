add_library(rankproof_observer SHARED notes.cpp mpi.cpp exec.cpp)
# It must not bring a C++ runtime into a program that has a newer one of its own.
target_compile_options(rankproof_observer PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics)
target_link_options(rankproof_observer PRIVATE LINKER:--as-needed)
target_link_libraries(rankproof_observer PRIVATE ${CMAKE_DL_LIBS})
