// Moving bytes of any length and alignment in 16-byte accesses.
#pragma once

#include "peer/flags.cuh"

namespace rankproof::gpu {

constexpr unsigned kPackBytes = sizeof(uint4);
constexpr unsigned kPacksInFlight = 4;  // a thread's loads before its first store
constexpr unsigned kTilePacks = kBlockThreads * kPacksInFlight;

// A range as whole aligned packs, and the ragged edges before and after them.
struct Split {
  unsigned head;
  unsigned edges;  // the head's bytes and the tail's
  uint64_t packs;

  __device__ Split(uint64_t offset, uint64_t bytes) {
    head = (kPackBytes - offset % kPackBytes) % kPackBytes;
    if (head > bytes) head = bytes;
    packs = (bytes - head) / kPackBytes;
    edges = bytes - packs * kPackBytes;
  }

  __device__ uint64_t edge_offset(unsigned byte) const { return byte < head ? byte : byte + packs * kPackBytes; }
};

// Off alignment, a pack is cut from the aligned words that it overlaps.
template <bool Aligned>
__device__ inline uint4 load_pack(const char* from) {
  if constexpr (Aligned) {
    return *reinterpret_cast<const uint4*>(from);
  } else {
    const unsigned skew = reinterpret_cast<uintptr_t>(from) % sizeof(uint32_t), bits = 8 * skew;
    const uint32_t* words = reinterpret_cast<const uint32_t*>(from - skew);
    const uint32_t a = words[0], b = words[1], c = words[2], d = words[3], e = skew ? words[4] : 0;
    return {__funnelshift_r(a, b, bits), __funnelshift_r(b, c, bits), __funnelshift_r(c, d, bits),
            __funnelshift_r(d, e, bits)};
  }
}

template <bool Aligned>
__device__ inline void copy_packs(const Team& team, const char* from, Ranks targets, uint64_t offset, uint64_t packs) {
  constexpr unsigned kRowBytes = kBlockThreads * kPackBytes, kTileBytes = kTilePacks * kPackBytes;
  const uint64_t bytes = packs * kPackBytes, stride = uint64_t{gridDim.x} * kTileBytes;
  for (uint64_t at = uint64_t{blockIdx.x} * kTileBytes + threadIdx.x * kPackBytes; at < bytes; at += stride) {
    uint4 held[kPacksInFlight] = {};
#pragma unroll
    for (unsigned row = 0; row < kPacksInFlight; ++row) {
      if (at + row * kRowBytes < bytes) held[row] = load_pack<Aligned>(from + at + row * kRowBytes);
    }
#pragma unroll 1
    for (int index = 0; index < targets.count; ++index) {
      uint4* to = reinterpret_cast<uint4*>(team.windows[targets.at(team, index)] + offset + at);
#pragma unroll
      for (unsigned row = 0; row < kPacksInFlight; ++row) {
        if (at + row * kRowBytes < bytes) to[row * kBlockThreads] = held[row];
      }
    }
  }
}

// The whole grid copies `from` to one offset in each target's window. Which block writes a byte depends only on that
// offset and the length, so a block may pass on what the same block of another rank wrote.
__device__ inline void copy_to(const Team& team, const char* from, Ranks targets, uint64_t offset, uint64_t bytes) {
  if (targets.count == 0) return;
  const Split split(offset, bytes);
  if (reinterpret_cast<uintptr_t>(from + split.head) % kPackBytes == 0) {
    copy_packs<true>(team, from + split.head, targets, offset + split.head, split.packs);
  } else {
    copy_packs<false>(team, from + split.head, targets, offset + split.head, split.packs);
  }
  if (blockIdx.x != 0) return;
  for (unsigned edge = threadIdx.x; edge < split.edges; edge += kBlockThreads) {
    const uint64_t at = split.edge_offset(edge);
    const char byte = from[at];
#pragma unroll 1
    for (int index = 0; index < targets.count; ++index) team.windows[targets.at(team, index)][offset + at] = byte;
  }
}

}  // namespace rankproof::gpu
