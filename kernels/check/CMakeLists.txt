add_library(rankproof_check SHARED check.cpp exact.cpp random.cpp ../timer/timer.cpp ../timer/user_ops.cpp)
target_link_libraries(rankproof_check PRIVATE Threads::Threads)
# Its loops are built for every formula and vector unit, and -O3 takes a quarter longer over them for little gain.
set_source_files_properties(exact.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2;-ftree-vectorize>")
