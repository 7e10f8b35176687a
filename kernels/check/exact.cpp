// Exact data, a tile at a time.
#include "exact.hpp"

#include "tile.hpp"

namespace rankproof::check {
namespace {

static_assert(kBlockElements % kTileElements == 0);

void values(const Recipe& shared_recipe, const Tile& tile, void* out) {
  with_element(shared_recipe.format, [&](auto element) {
    using E = decltype(element);
    const Block shared_block = make_block(shared_recipe, tile.source, tile.first);
    with_formula<E>(shared_recipe, tile.source, [&](auto formula) {
      vectorised([&] {
        // Local copies, which the stores cannot alias, stay in registers.
        const Recipe recipe = shared_recipe;
        const Block block = shared_block;
        const uint32_t first = tile.first % kBlockElements, count = tile.count;
        auto* const bits = static_cast<typename E::Bits*>(out);
        for (uint32_t i = 0; i < count; ++i) bits[i] = formula(recipe, block, first + i);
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
