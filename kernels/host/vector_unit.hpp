// The loops that depend on the instruction set: the reductions, and a copy that prefetches or writes past the cache.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rankproof {

constexpr int kMaxRanks = 64;
constexpr uint64_t kLine = 64;

// Hardware prefetchers stop at each page, and run too few lines ahead for another core's cache.
constexpr uint64_t kPrefetchAhead = 64 * kLine;
// With outputs prefetched too, this already keeps every fill buffer of the first-level cache busy.
constexpr uint64_t kPrefetchBothAhead = 16 * kLine;

struct Inputs {
  const std::byte* const* from;
  int count;
  int own;                          // the one that is in this core's cache, or -1; the others are prefetched
  uint64_t ahead = kPrefetchAhead;  // by this many bytes
  uint64_t beyond = 0;              // bytes after these that the caller will reduce next, which may be prefetched
};

struct Outputs {
  std::byte* const* to;
  int count;
  uint8_t prefetched = 0;  // how many, from the first, have their lines fetched for writing ahead of the stores
  bool stream = false;     // write the others past the cache, where the processor and their alignment allow
};

// Combines the inputs in the order given. An output may be one of the inputs.
using Reduce = void (*)(const Inputs& inputs, Outputs outputs, uint64_t bytes);

struct VectorUnit {
  const char* name;
  void (*copy)(const std::byte* from, Outputs outputs, uint64_t bytes);
  Reduce (*reduction)(int dtype, int op);
};

namespace vector_units {
extern const VectorUnit portable, avx2, avx512;
}

}  // namespace rankproof
