// The host works in tiles: runs of a source that stay in the cache and cross no multiple of kTileElements.
#ifndef RANKPROOF_CHECK_TILE_HPP
#define RANKPROOF_CHECK_TILE_HPP

#include "recipe.hpp"

namespace rankproof::check {

constexpr uint32_t kTileElements = 4096;

struct Tile {
  int32_t source;
  uint64_t first;
  uint32_t count;
  uintptr_t address;  // in the buffer that is filled or judged
};

// One kind of data. `reference` serves a reduction that rounds, and `values` everything else.
struct Generator {
  Recipe (*recipe)(const rp_data&);
  void (*values)(const Recipe&, const Tile&, void* out);
  bool (*equals)(const Recipe&, const Tile&);  // a quicker way than `values`, or null
  void (*reference)(const Recipe&, const Tile&, double* out);
  bool (*sees_dropped_rank)(const Recipe&);
};

extern const Generator kExact, kRandom;

#ifdef __x86_64__
template <class Loop>
__attribute__((target("avx2"), flatten)) void with_avx2(const Loop loop) {
  loop();
}

template <class Loop>
__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"), flatten)) void with_avx512(const Loop loop) {
  loop();
}
#endif

template <class Loop>
__attribute__((flatten, noinline)) void with_any(const Loop loop) {
  loop();
}

// Compiles a loop for each vector unit, and runs the widest that this CPU has. The loop is copied, so that its
// stores cannot alias what it has captured.
template <class Loop>
void vectorised(const Loop loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return with_avx512(loop);
  }
  if (__builtin_cpu_supports("avx2")) return with_avx2(loop);
#endif
  with_any(loop);
}

}  // namespace rankproof::check
#endif
