// Moving payload. What costs is not the arithmetic but taking cache lines from another core.
#pragma once

#include <algorithm>
#include <cstring>

#include "vector_unit.hpp"

namespace rankproof {

// Stays in any first-level cache while it is handed to several outputs.
constexpr uint64_t kBlock = 8 << 10;

// How much of `bytes` falls in the piece that starts at `at`.
inline uint64_t part(uint64_t bytes, uint64_t at, uint64_t piece) {
  return at < bytes ? std::min(piece, bytes - at) : 0;
}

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
inline void copy_for_peer(std::byte* to, const std::byte* from, uint64_t bytes) {
  overwrite(to, from, bytes, 8 * kLine);
}

inline void copy_for_self(std::byte* to, const std::byte* from, uint64_t bytes) { overwrite(to, from, bytes, kBlock); }

// How a call writes its outputs.
enum class Stores {
  kMoved,       // by string moves
  kPrefetched,  // from vectors, to lines that were fetched for writing a little earlier
  kStreamed,    // past the cache
  kMixed,       // the first of several outputs prefetched and the rest streamed: the two kinds of store overlap
};

inline bool streams(Stores stores) { return stores >= Stores::kStreamed; }

inline Outputs outputs_for(Stores stores, std::byte* const* to, int count) {
  const int prefetched = stores == Stores::kPrefetched ? count : stores == Stores::kMixed && count > 1;
  return {to, count, uint8_t(prefetched), streams(stores)};
}

// Reads the input once for all outputs.
inline void copy_for_peers(const VectorUnit& unit, const std::byte* from, Outputs outputs, uint64_t bytes) {
  if (outputs.stream || outputs.prefetched) return unit.copy(from, outputs, bytes);
  const uint64_t block = outputs.count > 1 ? 2 * kBlock : bytes;
  for (uint64_t at = 0; at < bytes; at += block) {
    for (int output = 0; output < outputs.count; ++output) {
      copy_for_peer(outputs.to[output] + at, from + at, part(bytes, at, block));
    }
  }
}

// Asks for the lines that the reduction's own prefetches start beyond.
inline void prefetch_start(Inputs& inputs, Outputs outputs, uint64_t bytes) {
  const unsigned ahead = outputs.prefetched ? kPrefetchBothAhead : kPrefetchAhead;
  inputs.ahead = std::max(ahead / (inputs.count - 1), unsigned(8 * kLine));
  for (uint64_t at = 0; at < std::min(inputs.ahead, bytes); at += kLine) {
    for (int output = 0; output < outputs.prefetched; ++output) __builtin_prefetch(outputs.to[output] + at, 1);
    for (int input = 0; input < inputs.count; ++input) {
      if (input != inputs.own) __builtin_prefetch(inputs.from[input] + at);
    }
  }
}

// With string moves, reduces into the first output, and hands each block on while it is in the first-level cache.
inline void reduce_into(Reduce reduce, Inputs inputs, Outputs outputs, uint64_t bytes) {
  if (bytes > 4 * kLine) prefetch_start(inputs, outputs, bytes);  // fewer lines are all loaded at once anyway
  if (outputs.stream || outputs.prefetched || outputs.count == 1) return reduce(inputs, outputs, bytes);
  const std::byte* from[kMaxRanks];
  for (uint64_t at = 0; at < bytes; at += kBlock) {
    const uint64_t length = part(bytes, at, kBlock);
    std::byte* const block = outputs.to[0] + at;
    for (int input = 0; input < inputs.count; ++input) from[input] = inputs.from[input] + at;
    reduce({from, inputs.count, inputs.own, inputs.ahead, bytes - at - length}, {&block, 1}, length);
    for (int output = 1; output < outputs.count; ++output) copy_for_peer(outputs.to[output] + at, block, length);
  }
}

}  // namespace rankproof
