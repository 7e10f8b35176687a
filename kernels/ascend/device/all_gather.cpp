// The three all_gather algorithms, each on either engine. The host puts a barrier of all ranks around every launch.
#include "device/transfer.hpp"

#ifndef RANKPROOF_LAUNCH  // a host compiler cannot read this syntax, so the model has its own
#define RANKPROOF_LAUNCH(kernel, cores, stream, ...) kernel<<<cores, nullptr, stream>>>(__VA_ARGS__)
#endif

namespace rankproof::ascend {

// Every rank's buffers lie at the same offsets in its window.
struct Team {
  __gm__ uint64_t* windows;
  __gm__ uint8_t* workspace;
  uint32_t rank;
  uint32_t size;
  uint64_t send_offset;
  uint64_t recv_offset;
  uint64_t shard_bytes;
};

AICORE inline uint64_t slot_on(const Team& team, uint32_t owner, uint32_t slot) {
  return team.windows[owner] + team.recv_offset + slot * team.shard_bytes;
}

// In place, each rank's input is its own slot, so the offsets differ.
AICORE inline uint64_t input_on(const Team& team, uint32_t owner) {
  const bool in_place = team.send_offset == team.recv_offset + team.rank * team.shard_bytes;
  return in_place ? slot_on(team, owner, owner) : team.windows[owner] + team.send_offset;
}

AICORE inline Outcome copy_own_shard(const Team& team) {
  copy_locally(slot_on(team, team.rank, team.rank), input_on(team, team.rank), team.shard_bytes);
  return kDone;
}

// Core p writes this rank's input into rank p's output.
template <Engine engine>
AICORE inline Outcome put_to(const Team& team, uint32_t peer) {
  if (peer == team.rank) return copy_own_shard(team);
  return transfer<engine, Direction::put>(team.workspace, peer, slot_on(team, peer, team.rank),
                                          input_on(team, team.rank), team.shard_bytes);
}

// Core p reads rank p's input into this rank's output.
template <Engine engine>
AICORE inline Outcome get_from(const Team& team, uint32_t peer) {
  if (peer == team.rank) return copy_own_shard(team);
  return transfer<engine, Direction::get>(team.workspace, peer, slot_on(team, team.rank, peer), input_on(team, peer),
                                          team.shard_bytes);
}

// Passes to the next rank what arrived in the step before; in step 0, this rank's own shard.
template <Engine engine>
AICORE inline Outcome ring_step(const Team& team, uint32_t step) {
  if (step == 0) copy_own_shard(team);
  if (team.size == 1) return kDone;
  const uint32_t next = (team.rank + 1) % team.size;
  const uint32_t slot = (team.rank + team.size - step) % team.size;
  return transfer<engine, Direction::put>(team.workspace, next, slot_on(team, next, slot),
                                          slot_on(team, team.rank, slot), team.shard_bytes);
}

}  // namespace rankproof::ascend

using namespace rankproof::ascend;

template <Algorithm algorithm>
__global__ AICORE void rankproof_all_gather(__gm__ uint64_t* windows, __gm__ uint8_t* workspace, __gm__ int32_t* status,
                                            int32_t ticket, uint32_t rank, uint32_t size, uint32_t step,
                                            uint64_t send_offset, uint64_t recv_offset, uint64_t shard_bytes) {
  const Team team{windows, workspace, rank, size, send_offset, recv_offset, shard_bytes};
  const uint32_t core = get_block_idx();
  const Outcome outcome = algorithm == Algorithm::put   ? put_to<kEngine>(team, core)
                          : algorithm == Algorithm::get ? get_from<kEngine>(team, core)
                                                        : ring_step<kEngine>(team, step);
  pto::comm::Signal word(status + core * kStatusStride);
  pto::comm::TNOTIFY(word, ticket + outcome, pto::comm::NotifyOp::Set);  // unlike a plain store, it flushes the line
  pipe_barrier(PIPE_ALL);
}

template <Algorithm algorithm>
static void launch_on(uint32_t cores, const Launch& launch, void* stream) {
  RANKPROOF_LAUNCH(rankproof_all_gather<algorithm>, cores, stream, launch.windows, launch.workspace, launch.status,
                   launch.ticket, launch.rank, launch.size, launch.step, launch.send_offset, launch.recv_offset,
                   launch.shard_bytes);
}

void rankproof::ascend::launch_all_gather(Algorithm algorithm, uint32_t cores, const Launch& launch, void* stream) {
  switch (algorithm) {
    case Algorithm::put: return launch_on<Algorithm::put>(cores, launch, stream);
    case Algorithm::get: return launch_on<Algorithm::get>(cores, launch, stream);
    case Algorithm::ring: return launch_on<Algorithm::ring>(cores, launch, stream);
  }
}
