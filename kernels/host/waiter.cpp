#include "waiter.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "error.hpp"

namespace rankproof {
namespace {

using namespace std::chrono_literals;

constexpr auto kSpinFor = 1ms;
constexpr auto kYieldFor = 1ms;
constexpr auto kShortestNap = 1ms;
constexpr auto kLongestNap = 100ms;

uint32_t bit(Event event) { return 1u << event.index() % 32; }

// The futex clock is CLOCK_MONOTONIC, as steady_clock's is.
void nap(Bell& bell, uint32_t rings, uint32_t bits, Clock::time_point until) {
  const int64_t nanoseconds = std::chrono::nanoseconds(until.time_since_epoch()).count();
  const timespec deadline{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  syscall(SYS_futex, &bell.rings, FUTEX_WAIT_BITSET, rings, &deadline, nullptr, bits);
}

}  // namespace

void Waiter::wake(Event event) {
  bell_->rings.fetch_add(1);
  syscall(SYS_futex, &bell_->rings, FUTEX_WAKE_BITSET, kMaxRanks, nullptr, nullptr, bit(event));
}

// Even with a core for each rank, the scheduler may put two on one. Spinning would then keep the peer from running.
bool Waiter::shares_core(Event event, Event other) {
  const auto core_of = [&](int rank) { return bell_->cores[rank].load(std::memory_order_relaxed); };
  const int32_t core = 1 + sched_getcpu();
  if (core_of(rank_) != core) bell_->cores[rank_].store(core, std::memory_order_relaxed);
  return core_of(event.rank) == core || core_of(other.rank) == core;
}

// A busy stranger keeps the core for a whole time slice after each yield, whereas a sleeper is woken at once. One slow
// yield may be chance; after two close together we sleep instead, for a while.
void Waiter::note_yield(Clock::duration took, Clock::time_point now) {
  const std::chrono::nanoseconds peers_work(call_bytes_);  // at 1 GB/s
  if (took - kYieldFor < peers_work) {
    ++quick_yields_;
  } else if (std::exchange(quick_yields_, 0) < kQuickYieldsToForget) {
    no_yield_until_ = now + std::min<Clock::duration>(16 * took, kLongestNap);
  }
}

void Waiter::wait_long(Event event, Event other, const void* test, bool (*ready)(const void*)) {
  const auto start = Clock::now();
  auto now = start;
  const bool spins = has_core_ && !shares_core(event, other);
  for (; spins && now - start < kSpinFor; now = Clock::now()) {
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin, relax()) {
      if (ready(test)) return;
    }
  }

  while (now >= no_yield_until_ && now - start < kYieldFor) {
    sched_yield();
    const auto before = std::exchange(now, Clock::now());
    note_yield(now - before, now);
    if (ready(test)) return;
  }

  for (;; now = Clock::now()) {
    for (const Event awaited : {event, other}) bell_->sleepers[awaited.index()].fetch_add(1);
    const uint32_t rings = bell_->rings.load();
    if (!ready(test)) {
      const auto length = std::clamp<Clock::duration>((now - start) / 8, kShortestNap, kLongestNap);
      nap(*bell_, rings, bit(event) | bit(other), now + length);
    }
    for (const Event awaited : {event, other}) bell_->sleepers[awaited.index()].fetch_sub(1);
    if (ready(test)) return;
    if (std::chrono::duration<double>(now - start).count() > timeout_s_) {
      const auto second = other.rank == event.rank ? "" : " and rank " + std::to_string(other.rank);
      fail(RP_TIMEOUT, "rank ", rank_, " waited ", timeout_s_, " s for rank ", event.rank, second);
    }
  }
}

}  // namespace rankproof
