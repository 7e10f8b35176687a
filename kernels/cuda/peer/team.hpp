// What the host hands to the kernels.
#pragma once

#include "runtime/comm.hpp"

namespace rankproof::gpu {

constexpr int kMaxRanks = 64;
constexpr unsigned kMaxBlocks = 512;

// A call owns this many tickets: one to start, and one for each further step.
constexpr uint64_t kTicketsPerCall = kMaxRanks + 1;

// ticket[b][r] is the last step that block b of rank r has announced to this rank. Only that block writes it, and it
// only grows, so flags are never reset and a fast rank cannot overwrite what a slow one has yet to see.
struct Flags {
  uint64_t ticket[kMaxBlocks][kMaxRanks];
};

struct Team {
  char* windows[kMaxRanks];  // each rank's buffer, as this rank addresses it
  Flags* flags[kMaxRanks];
  int* late_peer;  // in host memory; RP_NO_PEER until a wait runs out
  uint64_t timeout_ns;
  uint64_t first_ticket;
  int rank;
  int size;
  unsigned most_blocks;  // the same on every rank, and few enough to be resident at once
};

// Loads the kernels, and returns how many blocks of any of them the device can hold at once.
unsigned load_peer_kernels(const Device& device);

void launch_barrier(const Device& device, const Team& team);

// all_gather, all_reduce or reduce_scatter.
void launch_collective(const Device& device, const Team& team, const rp_call& call);

}  // namespace rankproof::gpu
