// What the kernels learn about the processor at run time.
#pragma once

#include <cstdint>

#include "vector_unit.hpp"

namespace rankproof {

struct Caches {
  uint64_t first;   // bytes of a core's first-level data cache
  uint64_t second;  // of its second level
  uint64_t last;    // of the last level, which cores share
};

Caches read_caches();

// Whose processor it is, if it can prefetch lines for writing. The makers' caches favour different methods.
enum class Maker : uint64_t { kOther, kIntel, kAmd };

Maker read_maker();

// The widest that the processor has and RANKPROOF_VECTOR allows.
const VectorUnit& pick_vector_unit();

}  // namespace rankproof
