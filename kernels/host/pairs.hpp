// send_recv: a queue of messages for each ordered pair of ranks, apart from the steps of the collectives.
#pragma once

#include "shared_memory.hpp"
#include "slots.hpp"

namespace rankproof {

class Queue {
 public:
  static uint64_t footprint(uint64_t capacity) { return kLine + Slots::footprint(capacity); }

  Queue() = default;
  Queue(std::byte* start, uint64_t capacity)
      : slots_(start + kLine, capacity), taken_(reinterpret_cast<Flag*>(start)) {}

  // For the sender.
  bool has_room() { return at_most_unread(Slots::kCount - 1); }
  bool drained() { return at_most_unread(0); }
  void push(Signature signature, Waiter& waiter) {
    waiter.publish(slots_.flag(next_), Slots::stamp(next_, signature), Event::kPosted);
    ++next_;
  }

  // For the receiver.
  bool has_message(Signature signature, int sender) const { return slots_.holds(next_, signature, sender); }
  void pop(Waiter& waiter) { waiter.publish(*taken_, next_++, Event::kReleased); }

  std::byte* payload(uint64_t bytes) const { return slots_.slot(next_) + Slots::payload_offset(bytes); }

 private:
  bool at_most_unread(uint64_t messages) {
    if (next_ - 1 - known_taken_ > messages) known_taken_ = taken_->load(std::memory_order_acquire);
    return next_ - 1 - known_taken_ <= messages;
  }

  Slots slots_;
  Flag* taken_ = nullptr;
  uint64_t next_ = 1;
  uint64_t known_taken_ = 0;
};

// This rank's ends of its queues. A queue lies in its sender's part of the memory, from `offset`.
struct Pairs {
  Pairs(const SharedMemory& memory, uint64_t offset, uint64_t capacity, int rank, int size);

  uint64_t capacity;
  Queue to[kMaxRanks], from[kMaxRanks];
};

}  // namespace rankproof
