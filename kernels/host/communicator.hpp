// One rank's state, and the choice of an algorithm for each call.
#pragma once

#include <string>
#include <vector>

#include "machine.hpp"
#include "pairs.hpp"
#include "payload.hpp"
#include "slot_writer.hpp"
#include "steps.hpp"
#include "task.hpp"

namespace rankproof {

// Sizes in bytes at which the kernels change method. All ranks hold the same.
struct Tuning {
  uint64_t step_capacity;   // of a collective's slot
  uint64_t pair_capacity;   // of a send_recv slot
  uint64_t direct_from;     // a shard from which saving a copy repays a second round of flags
  uint64_t two_shot_from;   // an array from which sharing the reduction out repays the same
  uint64_t smallest_piece;  // of a one-way transfer that is cut up so that writer and reader overlap
  uint64_t stream_from;     // all ranks' buffers together, from which outputs would not stay in the cache
  uint64_t thread_from;     // a shard from which copying it repays starting a thread

  uint64_t trade_from;    // a shard from which sending half of it back in the peer's lane repays a second round
  uint64_t traded_piece;  // the most of it in one step, so that the lane is still in the core's own caches by then
  uint64_t probe_from;    // a piece from which it may stream into its slot; see slot_writer.hpp

  // The rest applies only with write prefetch.
  bool write_prefetch;
  bool answer_in_lanes;    // staged two_shot returns results in the lines that brought the inputs
  uint64_t prefetch_from;  // a rank's buffers, from which a copy finds few of its lines in the core's own caches
  uint64_t fuse_from;      // a shard from which filling the slot and our output in one pass repays posting later
  uint64_t slot_prefetch;  // the most of the next slot to take back from its last readers in advance
};

class Communicator {
 public:
  Communicator(const rp_bootstrap& bootstrap, const rp_options& options);

  void run(const rp_call& call);

  int after(int turns) const { return rank + turns < size ? rank + turns : rank + turns - size; }
  int before(int turns) const { return rank >= turns ? rank - turns : rank - turns + size; }

  // For the copies of a call.
  Stores stores(uint64_t bytes_per_rank) const {
    if (bytes_per_rank * size >= tuning.stream_from) return tuning.write_prefetch ? Stores::kMixed : Stores::kStreamed;
    return tuning.write_prefetch && bytes_per_rank >= tuning.prefetch_from ? Stores::kPrefetched : Stores::kMoved;
  }
  Stores stores(const Task& task) const {
    return stores(task.in_place ? std::max(task.send_bytes, task.recv_bytes) : task.send_bytes + task.recv_bytes);
  }

  // One input for each rank. Ours is in this core's caches for as long as string moves suit the call's copies.
  Inputs inputs(const std::byte* const* from, Stores stores) const {
    return {from, size, stores == Stores::kMoved ? rank : -1};
  }

  // With write prefetch it never uses string moves, since its results are in vectors anyway.
  void reduce(const Task& task, const std::byte* const* from, std::byte* const* to, int outputs, uint64_t bytes,
              Stores stores) const {
    const Stores used = tuning.write_prefetch && stores == Stores::kMoved ? Stores::kPrefetched : stores;
    reduce_into(task.reduce, inputs(from, stores), outputs_for(used, to, outputs), bytes);
  }

  uint64_t pipeline_piece(uint64_t bytes, uint64_t capacity) const {
    return std::min({bytes, capacity, std::max(tuning.smallest_piece, bytes / Slots::kCount / kLine * kLine)});
  }

  // Copies into this rank's own output.
  void copy(std::byte* to, const std::byte* from, uint64_t bytes, Stores stores = Stores::kMoved) const {
    stores == Stores::kMoved ? copy_for_self(to, from, bytes) : unit.copy(from, outputs_for(stores, &to, 1), bytes);
  }

  // Copies into a slot, without streaming.
  void stage(std::byte* to, const std::byte* from, uint64_t bytes, Stores stores) const {
    const bool prefetched = stores == Stores::kPrefetched || stores == Stores::kMixed;
    prefetched ? copy(to, from, bytes, Stores::kPrefetched) : copy_for_peer(to, from, bytes);
  }

  const rp_bootstrap bootstrap;
  const int rank, size, threads;
  Tuning tuning;
  const VectorUnit& unit;
  const SharedMemory memory;
  Waiter waiter;
  Steps steps;
  Pairs pairs;
  Windows windows;
  SlotWriter slot_writer;
  std::vector<std::byte> scratch;  // as large as a slot
  const std::string description;

 private:
  void execute(Task& task);
  void agree_on_counts(Task& task);
  bool goes_direct(const Task& task) const;

  std::string failure_;  // once set, peers are out of step with us for good
};

}  // namespace rankproof

struct rp_comm : rankproof::Communicator {
  using Communicator::Communicator;
};
