// A rank's ring of message slots in shared memory. Each slot starts with a flag, and its payload follows.
#pragma once

#include "error.hpp"
#include "waiter.hpp"

namespace rankproof {

// Summarises the arguments that ranks must agree on. It travels in the flag, beside the message's number.
using Signature = uint16_t;

class Slots {
 public:
  static constexpr uint64_t kCount = 8;

  Slots() = default;
  Slots(std::byte* start, uint64_t capacity) : start_(start), stride_(kLine + capacity) {}

  static uint64_t footprint(uint64_t capacity) { return kCount * (kLine + capacity); }

  // The largest capacity, in whole lines, whose footprint is within the budget; but at least `least`.
  static uint64_t capacity_for(uint64_t budget, uint64_t least) {
    return budget < footprint(least) ? least : (budget / kCount - kLine) / kLine * kLine;
  }

  // A short payload shares the flag's cache line, and so arrives with it. A long one is aligned instead.
  static uint64_t payload_offset(uint64_t bytes) { return bytes <= 2 * kLine - sizeof(Flag) ? sizeof(Flag) : kLine; }

  static uint64_t stamp(uint64_t number, Signature signature) { return number << 16 | signature; }

  std::byte* slot(uint64_t number) const { return start_ + number % kCount * stride_; }
  Flag& flag(uint64_t number) const { return *reinterpret_cast<Flag*>(slot(number)); }

  // Whether the message is there. Throws if its sender was called with other arguments than we were.
  bool holds(uint64_t number, Signature signature, int sender) const {
    const uint64_t difference = flag(number).load(std::memory_order_acquire) ^ stamp(number, signature);
    if (difference >> 16) return false;
    if (difference) fail(RP_INVALID_ARGUMENT, "rank ", sender, " is in a different call, or passed other arguments");
    return true;
  }

 private:
  std::byte* start_ = nullptr;
  uint64_t stride_ = 0;
};

}  // namespace rankproof
