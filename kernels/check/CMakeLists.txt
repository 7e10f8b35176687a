add_library(rankproof_check SHARED check.cpp exact.cpp random.cpp ../timer/timer.cpp ../timer/user_ops.cpp)
target_link_libraries(rankproof_check PRIVATE Threads::Threads)
