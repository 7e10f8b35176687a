// What the host and the kernels agree on.
#pragma once

#include <cstdint>

namespace rankproof::ascend {

enum class Engine { sdma, urma };
constexpr Engine kEngine = Engine::RANKPROOF_ENGINE;

enum class Algorithm { put, get, ring };

// One core serves each peer, and an SDMA core needs one of the 48 channels.
constexpr int kMaxRanks = 48;

// How a core's work ended. A kernel returns nothing, so each core stores `ticket + outcome` in a cache line of its own.
enum Outcome : int32_t { kDone, kNoEngine, kSessionRefused, kPostRefused, kWaitFailed, kOutcomes };
constexpr uint32_t kStatusStride = 64 / sizeof(int32_t);

// One launch. The pointers are to device memory.
struct Launch {
  uint64_t* windows;   // where this rank sees each rank's window
  uint8_t* workspace;  // the engine's
  int32_t* status;
  int32_t ticket;  // differs from the last launch's, so that a core that never ran is noticed
  uint32_t rank;
  uint32_t size;
  uint32_t step;  // of the ring
  uint64_t send_offset;
  uint64_t recv_offset;
  uint64_t shard_bytes;
};

// Asynchronous. The ring takes one core, the others one per rank.
void launch_all_gather(Algorithm algorithm, uint32_t cores, const Launch& launch, void* stream);

}  // namespace rankproof::ascend
