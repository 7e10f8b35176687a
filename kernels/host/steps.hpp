// A collective is a sequence of steps, numbered alike on all ranks. In a step a rank may post one message, then read
// those of its peers, then release them.
#pragma once

#include <algorithm>

#include "shared_memory.hpp"
#include "slots.hpp"

namespace rankproof {

class Steps {
 public:
  static uint64_t footprint(uint64_t capacity) { return 2 * kLine + Slots::footprint(capacity); }

  // Uses footprint(capacity) bytes from `offset` in each rank's part of the memory.
  Steps(const SharedMemory& memory, uint64_t offset, uint64_t capacity, uint64_t most_prefetched, int rank, int size,
        Waiter& waiter)
      : rank_(rank), size_(size), capacity_(capacity), most_prefetched_(most_prefetched), waiter_(waiter) {
    for (int peer = 0; peer < size; ++peer) {
      std::byte* start = memory.of(peer) + offset;
      peers_[peer] = {Slots(start + 2 * kLine, capacity), reinterpret_cast<Flag*>(start), 0};
    }
  }

  uint64_t capacity() const { return capacity_; }
  void sign(Signature signature) { signature_ = signature; }

  // Starts the next step. All ranks give the same bound on its messages' length.
  void begin(uint64_t bytes) {
    ++step_;
    payload_offset_ = Slots::payload_offset(bytes);
    slot_bytes_ = payload_offset_ + bytes;
    polled_bytes_ = bytes <= most_polled_ ? slot_bytes_ : 0;
  }

  // Waits until nobody reads what this step's slots last held, and returns our payload.
  std::byte* claim() {
    for (int peer = 0; peer < size_; ++peer) {
      Peer& other = peers_[peer];
      if (peer == rank_ || other.known_released + kLead >= step_) continue;
      waiter_.until({peer, Event::kReleased}, [&] {
        other.known_released = other.released->load(std::memory_order_acquire);
        return other.known_released + kLead >= step_;
      });
    }
    return payload(rank_);
  }

  std::byte* payload(int rank) const { return peers_[rank].slots.slot(step_) + payload_offset_; }

  // Also tells peers that we have finished reading all earlier steps. While their messages travel, we take back as
  // many lines of the next slot as this one needed.
  void post() {
    const Slots& slots = peers_[rank_].slots;
    waiter_.publish(slots.flag(step_), Slots::stamp(step_, signature_), Event::kPosted);
    const uint64_t bytes = std::min(slot_bytes_, most_prefetched_);
    for (uint64_t at = 0; at < bytes; at += kLine) __builtin_prefetch(slots.slot(step_ + 1) + at, 1);
  }

  // Waits for the peer's message and returns its payload.
  std::byte* await(int peer) {
    Peer& other = peers_[peer];
    waiter_.until({peer, Event::kPosted}, [&] {
      for (uint64_t at = kLine; at < polled_bytes_; at += kLine) __builtin_prefetch(other.slots.slot(step_) + at);
      return other.slots.holds(step_, signature_, peer);
    });
    other.known_released = std::max(other.known_released, step_ - 1);
    return payload(peer);
  }

  void release() { waiter_.publish(*peers_[rank_].released, step_, Event::kReleased); }

  // Starts a step with no payload, and posts it.
  void signal() {
    begin(0);
    claim();
    post();
  }

  void barrier() {
    signal();
    for (int peer = 0; peer < size_; ++peer) {
      if (peer != rank_) await(peer);
    }
    release();
  }

 private:
  // How far a writer may run ahead. One slot is spare, since answers in a slot are read in the step after its own.
  static constexpr uint64_t kLead = Slots::kCount - 1;

  struct Peer {
    Slots slots;
    Flag* released;           // the last step that it has finished reading
    uint64_t known_released;  // a lower bound on that, which spares us its cache line
  };

  int rank_, size_;
  uint64_t capacity_, most_prefetched_;
  // A message of a few lines is asked for together with its flag, and not one cache miss later. Fewer where the writer
  // prefetches them, since asking too early takes them from it again.
  uint64_t most_polled_ = (most_prefetched_ ? 2 : 8) * kLine;
  Waiter& waiter_;
  uint64_t step_ = 0;
  uint64_t payload_offset_ = 0, slot_bytes_ = 0, polled_bytes_ = 0;
  Signature signature_ = 0;
  Peer peers_[kMaxRanks];
};

}  // namespace rankproof
