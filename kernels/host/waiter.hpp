// Telling a peer that something is ready, and waiting to be told. README.md argues the memory order.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "vector_unit.hpp"

namespace rankproof {

using Flag = std::atomic<uint64_t>;
using Clock = std::chrono::steady_clock;

// What a rank may be waited for: that it has written data, or that it has finished reading some.
struct Event {
  enum Kind { kPosted, kReleased };
  int rank;
  Kind kind;
  int index() const { return 2 * rank + kind; }
};

// One for a communicator, in shared memory. It is written only when a rank sleeps or changes core.
struct Bell {
  alignas(kLine) std::atomic<uint32_t> rings;
  alignas(kLine) std::atomic<uint32_t> sleepers[2 * kMaxRanks];
  alignas(kLine) std::atomic<int32_t> cores[kMaxRanks];  // 1 + the core on which each rank last had a long wait
};

class Waiter {
 public:
  Waiter(Bell* bell, int rank, double timeout_s, bool has_core)
      : bell_(bell), rank_(rank), timeout_s_(timeout_s), has_core_(has_core) {}

  void publish(Flag& flag, uint64_t value, Event::Kind kind) {
    flag.store(value, std::memory_order_release);
    const Event event{rank_, kind};
    if (bell_->sleepers[event.index()].load(std::memory_order_relaxed)) wake(event);
  }

  // Says how many bytes the ranks may move in this call, since a yield to one of them lasts as long as its work.
  void allow_for(uint64_t bytes) { call_bytes_ = bytes; }

  // Returns once ready() holds, which one of the two events brings about. Throws RP_TIMEOUT.
  template <class Ready>
  void until(Event event, Event other, const Ready& ready) {
    for (int spins = has_core_ ? kSpinsPerClockRead : 1; spins > 0; --spins) {
      if (ready()) return;
      relax();
    }
    wait_long(event, other, &ready, [](const void* test) { return (*static_cast<const Ready*>(test))(); });
  }

  template <class Ready>
  void until(Event event, const Ready& ready) {
    until(event, event, ready);
  }

 private:
  static constexpr int kSpinsPerClockRead = 64;
  static constexpr uint64_t kQuickYieldsToForget = 16;

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  bool shares_core(Event event, Event other);
  void note_yield(Clock::duration took, Clock::time_point now);
  void wake(Event event);
  void wait_long(Event event, Event other, const void* test, bool (*ready)(const void*));

  Bell* bell_;
  int rank_;
  double timeout_s_;
  bool has_core_;
  uint64_t call_bytes_ = 0;
  uint64_t quick_yields_ = kQuickYieldsToForget;  // since the last slow one
  Clock::time_point no_yield_until_{};
};

}  // namespace rankproof
