// An rp_call, checked, and with its shapes worked out in bytes for one rank.
#pragma once

#include <algorithm>

#include "rankproof/collectives.h"
#include "slots.hpp"
#include "windows.hpp"

namespace rankproof {

// A buffer as consecutive shards, one for each rank.
class Shards {
 public:
  template <class SizeOf>
  void lay_out(int ranks, SizeOf size_of) {
    starts_[0] = 0;
    for (int rank = 0; rank < ranks; ++rank) starts_[rank + 1] = starts_[rank] + size_of(rank);
  }

  uint64_t start(int rank) const { return starts_[rank]; }
  uint64_t size(int rank) const { return starts_[rank + 1] - starts_[rank]; }

 private:
  uint64_t starts_[kMaxRanks + 1];
};

// An array cut into nearly equal runs of whole cache lines, one for each rank.
class Slices {
 public:
  Slices(int ranks, uint64_t bytes)
      : bytes_(bytes), share_(((bytes + ranks - 1) / ranks + kLine - 1) / kLine * kLine) {}

  uint64_t start(int rank) const { return std::min(rank * share_, bytes_); }
  uint64_t size(int rank) const { return start(rank + 1) - start(rank); }

 private:
  uint64_t bytes_, share_;
};

struct Task {
  // Throws for a call that is wrong in itself, before any peer has heard of it.
  Task(const rp_call& call, int rank, int size, const VectorUnit& unit, const Windows& windows);

  const rp_call& call;
  const std::byte* send;
  std::byte* recv;
  uint64_t send_bytes = 0, recv_bytes = 0;
  Windows::Address send_address = 0, recv_address = 0;
  Shards send_shards;  // by receiver, where each gets a different part
  Shards recv_shards;  // by sender, where data is only moved; a gather's describe the root's buffer on all ranks
  uint64_t largest;    // shard, or the array where there are none; for all_to_all_v, ranks have yet to agree on it
  uint64_t start_at_peer[kMaxRanks];  // all_to_all_v, once agreed: where our shard goes in each output
  Reduce reduce = nullptr;
  bool registered;
  bool in_place = false;
  uint64_t digest;  // of the arguments that all ranks must agree on

  Signature signature(bool direct) const { return Signature(digest >> 48) ^ direct; }

 private:
  uint64_t lay_out(int rank, int size, uint64_t element);
  void check_buffers(uint64_t element, uint64_t own_start);
};

const char* collective_name(int collective);

}  // namespace rankproof
