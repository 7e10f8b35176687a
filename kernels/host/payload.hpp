// Moving payload. What costs is not the arithmetic but taking cache lines from another core.
#pragma once

#include <algorithm>
#include <cstring>

#include "vector_unit.hpp"

namespace rankproof {

// Stays in any first-level cache while it is handed to several outputs.
constexpr uint64_t kBlock = 8 << 10;

// How much of `bytes` falls in the piece that starts at `at`.
inline uint64_t part(uint64_t bytes, uint64_t at, uint64_t piece) { return at < bytes ? std::min(piece, bytes - at) : 0; }

// A vector store first fetches its line from the core that last read it. x86's string move knows that it will replace
// whole lines and fetches nothing, which repays its slow start from `repays_from` bytes. Sanitizers cannot see it.
inline void overwrite(std::byte* to, const std::byte* from, uint64_t bytes, [[maybe_unused]] uint64_t repays_from) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  if (bytes >= repays_from) {
    asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    return;
  }
#endif
  if (bytes) std::memcpy(to, from, bytes);
}

// Copies to memory that another core reads.
inline void copy_for_peer(std::byte* to, const std::byte* from, uint64_t bytes) { overwrite(to, from, bytes, 8 * kLine); }

inline void copy_for_self(std::byte* to, const std::byte* from, uint64_t bytes) { overwrite(to, from, bytes, kBlock); }

// Reads the input once for all outputs.
inline void copy_for_peers(const VectorUnit& unit, const std::byte* from, Outputs outputs, uint64_t bytes) {
  if (outputs.stream) return unit.copy(from, outputs, bytes);
  const uint64_t block = outputs.count > 1 ? 2 * kBlock : bytes;
  for (uint64_t at = 0; at < bytes; at += block) {
    for (int output = 0; output < outputs.count; ++output) {
      copy_for_peer(outputs.to[output] + at, from + at, part(bytes, at, block));
    }
  }
}

// Reduces into the first output, and hands each block on to the others while it is in the first-level cache.
inline void reduce_into(Reduce reduce, Inputs inputs, Outputs outputs, uint64_t bytes) {
  inputs.ahead = std::max(unsigned(kPrefetchAhead) / (inputs.count - 1), unsigned(8 * kLine));
  for (uint64_t at = 0; at < std::min(inputs.ahead, bytes); at += kLine) {
    for (int input = 0; input < inputs.count; ++input) {
      if (input != inputs.own) __builtin_prefetch(inputs.from[input] + at);
    }
  }
  if (outputs.stream || outputs.count == 1) return reduce(inputs, outputs, bytes);
  const std::byte* from[kMaxRanks];
  for (uint64_t at = 0; at < bytes; at += kBlock) {
    const uint64_t length = part(bytes, at, kBlock);
    std::byte* const block = outputs.to[0] + at;
    for (int input = 0; input < inputs.count; ++input) from[input] = inputs.from[input] + at;
    reduce({from, inputs.count, inputs.own, inputs.ahead, bytes - at - length}, {&block, 1, false}, length);
    for (int output = 1; output < outputs.count; ++output) copy_for_peer(outputs.to[output] + at, block, length);
  }
}

}  // namespace rankproof
