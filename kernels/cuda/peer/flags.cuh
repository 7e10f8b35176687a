// How a block waits for the block of the same number on other ranks.
#pragma once

#include "peer/team.hpp"
#include "runtime/launch.cuh"

namespace rankproof::gpu {

// The model of the runtime has its own.
#ifdef __CUDACC__
__device__ inline void store_release(uint64_t* flag, uint64_t value) {
  asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(flag), "l"(value) : "memory");
}

__device__ inline uint64_t load_acquire(const uint64_t* flag) {
  uint64_t value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(flag) : "memory");
  return value;
}

// Real time, unlike clock64(), which starts afresh when a time-sliced block resumes on another SM.
__device__ inline uint64_t now_ns() {
  uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}
#endif

// `count` consecutive ranks, wrapping round.
struct Ranks {
  int first;  // below twice the team's size
  int count;

  __device__ int at(const Team& team, int index) const {
    const int rank = (first < team.size ? first : first - team.size) + index;
    return rank < team.size ? rank : rank - team.size;
  }
};

__device__ inline Ranks others(const Team& team) { return {team.rank + 1, team.size - 1}; }

// Tells the peers that this block has reached a step. The barrier puts every thread's accesses before the release.
__device__ inline void announce(const Team& team, Ranks peers, int step) {
  __syncthreads();
  for (int index = threadIdx.x; index < peers.count; index += kBlockThreads) {
    store_release(&team.flags[peers.at(team, index)]->ticket[blockIdx.x][team.rank], team.first_ticket + step);
  }
}

// False, for the whole block, if a peer has not reached the step in time.
[[nodiscard]] __device__ inline bool await(const Team& team, Ranks peers, int step) {
  bool late = false;
  for (int index = threadIdx.x; index < peers.count && !late; index += kBlockThreads) {
    const int peer = peers.at(team, index);
    const uint64_t* flag = &team.flags[team.rank]->ticket[blockIdx.x][peer];
    const uint64_t deadline = now_ns() + team.timeout_ns;
    // The flag is read once more after the deadline, in case this rank was the one that was not running.
    for (bool expired = false; load_acquire(flag) < team.first_ticket + step; expired = now_ns() > deadline) {
      if (expired) {
        *team.late_peer = peer;
        late = true;
        break;
      }
      __nanosleep(20);
    }
  }
  return !__syncthreads_or(late);
}

[[nodiscard]] __device__ inline bool meet(const Team& team, int step) {
  announce(team, others(team), step);
  return await(team, others(team), step);
}

}  // namespace rankproof::gpu
