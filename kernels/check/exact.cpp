// Exact data, a tile at a time.
#include "exact.hpp"

#include <algorithm>

#include "tile.hpp"

namespace rankproof::check {
namespace {

static_assert(kBlockElements % kTileElements == 0);

// The buffer is fetched between short runs of elements, so that memory and arithmetic overlap.
constexpr uint32_t kRunElements = 128, kLineBytes = 64, kPrefetchBytes = 2048;

// The recipe and the block are copies, which the stores cannot alias, so that they stay in registers.
template <class Bits, class Formula>
void write_runs(const Recipe recipe, const Block block, const Tile& tile, const Formula& formula, Bits* out) {
  const uint32_t first = tile.first % kBlockElements, count = tile.count;
  const uintptr_t ahead = tile.address + kPrefetchBytes;
  for (uint32_t start = 0; start < count; start += kRunElements) {
    for (uint32_t line = 0; line < kRunElements * sizeof(Bits); line += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + start * sizeof(Bits) + line));
    }
    const uint32_t end = std::min(start + kRunElements, count);
    for (uint32_t i = start; i < end; ++i) out[i] = formula(recipe, block, first + i);
  }
}

void values(const Recipe& shared_recipe, const Tile& tile, void* out) {
  with_element(shared_recipe.format, [&](auto element) {
    using E = decltype(element);
    auto* const bits = static_cast<typename E::Bits*>(out);
    const Block shared_block = make_block(shared_recipe, tile.source, tile.first);
    with_formula<E>(shared_recipe, tile.source, [&](auto formula) {
      vectorised([&] {
        Recipe recipe = shared_recipe;
        Block block = shared_block;
        if constexpr (E::is_float && sizeof *bits == 4) {
          // The usual case. These assignments change nothing, but as constants they spare a third of the arithmetic.
          recipe.format = format_of(RP_FLOAT32);
          if (recipe.turns.count == 1) {
            recipe.turns.count = 1;
            recipe.turns.larger = block.turn_reciprocal = block.own_turn = 0;
            return write_runs(recipe, block, tile, formula, bits);
          }
        }
        write_runs(recipe, block, tile, formula, bits);
      });
    });
  });
}

void reference(const Recipe& recipe, const Tile& tile, double* out) {
  with_element(recipe.format, [&](auto element) {
    using E = decltype(element);
    if constexpr (E::is_float) {
      typename E::Bits sums[kTileElements];
      values(recipe, tile, sums);
      vectorised([&] {
        for (uint32_t i = 0; i < tile.count; ++i) out[i] = to_double(recipe.format, sums[i]) / recipe.ranks;
      });
    }
  });
}

bool sees_dropped_rank(const Recipe& recipe) { return !average_vanishes(recipe); }

}  // namespace

const Generator kExact{make_recipe, values, reference, sees_dropped_rank};

}  // namespace rankproof::check
