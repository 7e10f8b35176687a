// The loops that touch payload: a copy and the reductions, each with any number of outputs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rankproof {

constexpr int kMaxRanks = 64;
constexpr uint64_t kLine = 64;

struct Outputs {
  std::byte* const* to;
  int count;
  bool stream;  // write past the cache, where the processor and the outputs' alignment allow
};

using Copy = void (*)(const std::byte* from, Outputs outputs, uint64_t bytes);

// Combines the inputs in the order given. An output may be one of the inputs.
using Reduce = void (*)(const std::byte* const* from, int inputs, Outputs outputs, uint64_t bytes);

struct VectorUnit {
  const char* name;
  Copy copy;
  Reduce (*reduction)(int dtype, int op);
};

namespace vector_units {
extern const VectorUnit portable, avx2, avx512;
}

}  // namespace rankproof
