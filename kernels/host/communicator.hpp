// One rank's state, and the choice of an algorithm for each call.
#pragma once

#include <string>
#include <vector>

#include "machine.hpp"
#include "pairs.hpp"
#include "payload.hpp"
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
};

class Communicator {
 public:
  Communicator(const rp_bootstrap& bootstrap, const rp_options& options);

  void run(const rp_call& call);

  int after(int turns) const { return rank + turns < size ? rank + turns : rank + turns - size; }
  int before(int turns) const { return rank >= turns ? rank - turns : rank - turns + size; }

  bool streams(uint64_t bytes_per_rank) const { return bytes_per_rank * size >= tuning.stream_from; }
  bool streams(const Task& task) const {
    return streams(task.in_place ? std::max(task.send_bytes, task.recv_bytes) : task.send_bytes + task.recv_bytes);
  }

  uint64_t pipeline_piece(uint64_t bytes, uint64_t capacity) const {
    return std::min({bytes, capacity, std::max(tuning.smallest_piece, bytes / Slots::kCount / kLine * kLine)});
  }

  // Copies into this rank's own output.
  void copy(std::byte* to, const std::byte* from, uint64_t bytes, bool stream = false) const {
    stream ? unit.copy(from, {&to, 1, stream}, bytes) : copy_for_self(to, from, bytes);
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
