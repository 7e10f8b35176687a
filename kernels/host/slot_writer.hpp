// Fills slots whose lines only ever travel from this rank to its readers.
#pragma once

#include "payload.hpp"
#include "waiter.hpp"

namespace rankproof {

// Taking lines back from a core with another last-level cache costs more than going through memory; from a core that
// shares ours, it costs less. A virtual machine hides which it is, and moves its cores about, so both are timed now and
// then. Readers need not know the outcome.
class SlotWriter {
 public:
  void write(const VectorUnit& unit, std::byte* to, const std::byte* from, uint64_t bytes) {
    const auto copy = [&](bool streamed, uint64_t at, uint64_t length) {
      std::byte* const place = to + at;
      if (!streamed) return copy_for_peer(place, from + at, length);
      unit.copy(from + at, outputs_for(Stores::kStreamed, &place, 1), length);
    };
    uint64_t done = 0;
    if (--until_probe_ == 0) {
      const uint64_t half = std::min(bytes / 2, kBlock) / kLine * kLine;
      const auto start = Clock::now();
      copy(true, 0, half);
      const auto between = once_stored();
      copy(false, half, half);
      const bool moves_are_slow = once_stored() - between > between - start;
      votes_ = std::clamp(votes_ + (moves_are_slow ? 1 : -1), 0, kMostVotes);
      until_probe_ = votes_ == 0 || votes_ == kMostVotes ? kPiecesPerProbe : 1;
      done = 2 * half;
    }
    if (done < bytes) copy(2 * votes_ > kMostVotes, done, bytes - done);
  }

 private:
  static constexpr int kPiecesPerProbe = 67;  // prime, so that it visits every slot
  static constexpr int kMostVotes = 3;        // one interrupted probe must not change the method

  // The time when all earlier stores have landed. An exchange waits for them; ThreadSanitizer refuses a bare fence.
  Clock::time_point once_stored() {
    drain_.exchange(0);
    return Clock::now();
  }

  std::atomic<int> drain_{0};
  int until_probe_ = 1, votes_ = 0;
};

}  // namespace rankproof
