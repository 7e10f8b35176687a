// The collectives. Each begins by learning that its peers' kernels have started, so their buffers are ready. A kernel
// ends only once no peer will touch this rank's buffers again, so they may then be rewritten.
#include <type_traits>

#include "device_call.hpp"
#include "peer/reduce.cuh"

// The team stays in constant memory, where it can be indexed by rank.
#define RP_TEAM const __grid_constant__ Team team

namespace rankproof::gpu {
namespace {

enum Step { kEntered, kDone };

struct Gather {
  uint64_t send;  // offsets in the windows
  uint64_t recv;
  uint64_t shard_bytes;
  bool in_place;

  __device__ uint64_t slot(int rank) const { return recv + rank * shard_bytes; }
  __device__ const char* input(const Team& team, int rank) const {
    return team.windows[rank] + (in_place ? slot(rank) : send);
  }
};

RP_KERNEL barrier(RP_TEAM) { (void)meet(team, kEntered); }

// Reads its shard once, and writes it to every rank.
RP_KERNEL gather_by_put(RP_TEAM, const Gather job) {
  if (!meet(team, kEntered)) return;
  const Ranks targets = job.in_place ? others(team) : Ranks{team.rank, team.size};
  copy_to(team, job.input(team, team.rank), targets, job.slot(team.rank), job.shard_bytes);
  (void)meet(team, kDone);
}

// Reads every rank's shard, starting from its own so that no rank is read by all at once.
RP_KERNEL gather_by_get(RP_TEAM, const Gather job) {
  if (!meet(team, kEntered)) return;
  const Ranks sources = job.in_place ? others(team) : Ranks{team.rank, team.size};
  for (int index = 0; index < sources.count; ++index) {
    const int source = sources.at(team, index);
    copy_to(team, job.input(team, source), {team.rank, 1}, job.slot(source), job.shard_bytes);
  }
  (void)meet(team, kDone);
}

// Writes its own shard to the next rank, and then each shard that the previous rank has just written here.
RP_KERNEL gather_by_ring(RP_TEAM, const Gather job) {
  const int neighbours = team.size > 1;
  const Ranks next{team.rank + 1, neighbours}, previous{team.rank + team.size - 1, neighbours};
  announce(team, previous, kEntered);
  if (!await(team, next, kEntered)) return;

  const char* from = job.input(team, team.rank);
  Ranks targets = job.in_place ? next : Ranks{team.rank, 1 + neighbours};
  int shard = team.rank, step = kEntered;
  do {
    copy_to(team, from, targets, job.slot(shard), job.shard_bytes);
    announce(team, next, ++step);
    if (!await(team, previous, step)) return;
    shard = (shard ? shard : team.size) - 1;
    from = team.windows[team.rank] + job.slot(shard);
    targets = next;
  } while (step < team.size - 1);
}

template <class T>
RP_KERNEL reduce(RP_TEAM, const Reduction job) {
  if (!meet(team, kEntered)) return;
  reduce_range<T>(team, job);
  (void)meet(team, kDone);
}

// By rp_algorithm and rp_dtype. `auto` is put, which reads a shard once and waits for no remote load.
void (*const kGathers[])(Team, Gather) = {gather_by_put, gather_by_put, gather_by_get, gather_by_ring};
void (*const kReductions[])(Team, Reduction) = {reduce<int8_t>, reduce<uint8_t>,       reduce<int32_t>, reduce<int64_t>,
                                                reduce<__half>, reduce<__nv_bfloat16>, reduce<float>,   reduce<double>};
static_assert(std::extent_v<decltype(kReductions)> == RP_DTYPE_COUNT, "each dtype needs a kernel");

}  // namespace

unsigned load_peer_kernels(const Device& device) {
  int per_sm = kBlocksPerSm;
  const auto load = [&](auto kernel) {
    load_kernel(kernel);
    int fit = 0;
    cuda_check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fit, kernel, kBlockThreads, 0), "size a kernel");
    per_sm = std::min(per_sm, fit);
  };
  load(barrier);
  for (const auto kernel : kGathers) load(kernel);
  for (const auto kernel : kReductions) load(kernel);
  return per_sm * device.properties().multiProcessorCount;
}

void launch_barrier(const Device& device, const Team& team) { launch(device, barrier, 1, team); }

// A block waits for the same block of its peers, so the grid follows only from what all ranks have in common.
void launch_collective(const Device& device, const Team& team, const rp_call& call) {
  const auto offset = [&](const void* buffer) -> uint64_t {
    return call.count ? static_cast<const char*>(buffer) - team.windows[team.rank] : 0;
  };
  const uint64_t send = offset(call.send), recv = offset(call.recv), bytes = call.count * rp_dtype_bytes(call.dtype);
  if (call.collective == RP_ALL_GATHER) {
    const unsigned blocks = blocks_for(bytes, kTilePacks * kPackBytes, team.most_blocks);
    return launch(device, kGathers[call.algorithm], blocks, team, {send, recv, bytes, bool(call.flags & RP_IN_PLACE)});
  }

  uint64_t share = bytes;
  Reduction job{send + team.rank * share, recv, share, call.op, false};
  if (call.collective == RP_ALL_REDUCE) {
    constexpr uint64_t kLine = 128;
    share = (bytes + team.size * kLine - 1) / (team.size * kLine) * kLine;
    const uint64_t start = std::min(bytes, team.rank * share);
    job = {send + start, recv + start, std::min(share, bytes - start), call.op, true};
  }
  launch(device, kReductions[call.dtype], blocks_for(share, kBlockThreads * kPackBytes, team.most_blocks), team, job);
}

}  // namespace rankproof::gpu
