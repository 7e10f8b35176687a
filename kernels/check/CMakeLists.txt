add_library(rankproof_check SHARED check.cpp exact.cpp random.cpp ../timer/timer.cpp)
target_link_libraries(rankproof_check PRIVATE Threads::Threads)
