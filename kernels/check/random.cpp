// Random data from std::mt19937_64. The reduction is computed by drawing every rank's tile again.
#include <algorithm>
#include <random>

#include "tile.hpp"

namespace rankproof::check {
namespace {

bool is_extreme(const Recipe& recipe) { return recipe.op == RP_MIN || recipe.op == RP_MAX; }

Recipe random_recipe(const rp_data& data) {
  Recipe recipe = make_recipe(data);
  switch (recipe.op) {
    case RP_NO_OP: break;
    case RP_MIN:
    case RP_MAX:
      recipe.turns = make_turns(data, 2 * recipe.ranks);  // each rank wins one turn; chance decides the others
      break;
    case RP_SUM:
    case RP_PROD:
    case RP_AVG:
      if (!recipe.format.is_float()) break;
      recipe.turns = make_turns(data, 1);
      recipe.rounds = true;
      recipe.bound = make_bound(recipe.format, recipe.ranks + (recipe.op == RP_AVG ? 2 : 0), recipe.ranks);
  }
  return recipe;
}

// A float factor lies in 1 + [1/2, 1) / 2^this, so that a product is below e^8 in float16 and e^64 otherwise.
uint32_t factor_shift(const Recipe& recipe) {
  return floor_log2(2 * ((recipe.ranks - 1) / (recipe.format.bias <= 15 ? 8 : 64)) + 1);
}

uint64_t bits_of_one(const Format& format) { return uint64_t{format.bias} << (format.digits - 1); }
uint32_t place_bits(const Format& format) { return format.is_float() ? format.digits : format.width; }

// Calls `use(i, draw, turn)` for each element of a rank's tile.
template <class Use>
void draw_tile(const Recipe& recipe, const Tile& tile, uint32_t rank, const Use& use) {
  // Tile and rank have digits of their own, and subkey is a bijection, so no two share a seed.
  const uint64_t radix = recipe.ranks <= kFewRanks ? kFewRanks : RP_CHECK_MAX_RANKS;
  std::mt19937_64 engine(subkey(recipe.key, tile.first / kTileElements * radix + rank));
  engine.discard(tile.first % kTileElements);
  uint32_t turn = recipe.turns.at(tile.first);
  for (uint32_t i = 0; i < tile.count; ++i) {
    use(i, engine(), turn);
    if (++turn == recipe.turns.count) turn = 0;
  }
}

// Moves, min and max draw a place in the order of values; for min it is counted from the top.
template <class E>
void ordered_values(const Recipe& recipe, const Tile& tile, uint32_t begin, uint32_t end, typename E::Bits* out) {
  using Word = typename E::Word;
  const uint32_t bits = place_bits(recipe.format);
  const uint64_t mask = low_bits(bits), upper_half = mask / 2 + 1;
  std::fill_n(out, tile.count, 0);
  for (uint32_t rank = begin; rank < end; ++rank) {
    draw_tile(recipe, tile, rank, [&](uint32_t i, uint64_t draw, uint32_t turn) {
      uint64_t place = draw & mask;
      if (is_extreme(recipe) && turn < recipe.ranks) place = turn == rank ? place | upper_half : place & ~upper_half;
      out[i] = std::max(out[i], typename E::Bits(place));
    });
  }
  for (uint32_t i = 0; i < tile.count; ++i) {
    const Word place = Word(recipe.op == RP_MIN ? out[i] ^ mask : out[i]);
    out[i] = nth_value<E>(recipe.format, place, bits, Word(bits_of_one(recipe.format)));
  }
}

// Integer sums and products take turns as exact data does, each member within its part of the range.
template <class Bits>
void integer_values(const Recipe& recipe, const Tile& tile, uint32_t begin, uint32_t end, Bits* out) {
  const bool product = recipe.op == RP_PROD;
  const uint32_t members = recipe.turns.most_members();
  const uint64_t least = product ? 2 : recipe.least;
  const uint64_t most = product ? std::max(least, low_bits(recipe.format.digits / members)) : recipe.limit / members;
  // With both signs, a share could carry an average across the double-width step at zero unseen.
  const bool both_signs = recipe.format.is_signed && recipe.op != RP_AVG;
  std::fill_n(out, tile.count, product);
  for (uint32_t rank = begin; rank < end; ++rank) {
    const uint32_t own_turn = rank % recipe.turns.count;
    draw_tile(recipe, tile, rank, [&](uint32_t i, uint64_t draw, uint32_t turn) {
      if (turn != own_turn) return;
      const uint64_t magnitude = least + (draw >> 1) % (most - least + 1);
      const uint64_t value = both_signs && draw & 1 ? 0 - magnitude : magnitude;
      out[i] = Bits(product ? out[i] * value : out[i] + value);
    });
  }
  if (recipe.op == RP_AVG && tile.source == RP_REDUCED) {
    for (uint32_t i = 0; i < tile.count; ++i) out[i] /= recipe.ranks;
  }
}

// Terms are uniform in [1, 2); factors have either sign.
template <class Bits>
void float_inputs(const Recipe& recipe, const Tile& tile, uint32_t rank, Bits* out) {
  const uint64_t one = bits_of_one(recipe.format), fraction = low_bits(recipe.format.digits - 1);
  const uint32_t shift = factor_shift(recipe);
  draw_tile(recipe, tile, rank, [&](uint32_t i, uint64_t draw, uint32_t) {
    const uint64_t sign = draw >> 63 << (recipe.format.width - 1), factor = (draw & fraction) | (fraction / 2 + 1);
    out[i] = Bits(one | (recipe.op == RP_PROD ? sign | factor >> shift : draw & fraction));
  });
}

void values(const Recipe& recipe, const Tile& tile, void* out) {
  const bool reduced = tile.source == RP_REDUCED;
  const uint32_t begin = reduced ? 0 : tile.source, end = reduced ? recipe.ranks : begin + 1;
  with_element(recipe.format, [&](auto element) {
    using E = decltype(element);
    auto* const bits = static_cast<typename E::Bits*>(out);
    if (recipe.op == RP_NO_OP || is_extreme(recipe)) {
      ordered_values<E>(recipe, tile, begin, end, bits);
    } else if constexpr (E::is_float) {
      float_inputs(recipe, tile, begin, bits);
    } else {
      integer_values(recipe, tile, begin, end, bits);
    }
  });
}

void reference(const Recipe& recipe, const Tile& tile, double* out) {
  const bool product = recipe.op == RP_PROD;
  std::fill_n(out, tile.count, product);
  with_element(recipe.format, [&](auto element) {
    using E = decltype(element);
    if constexpr (E::is_float) {
      typename E::Bits inputs[kTileElements];
      for (uint32_t rank = 0; rank < recipe.ranks; ++rank) {
        float_inputs(recipe, tile, rank, inputs);
        for (uint32_t i = 0; i < tile.count; ++i) {
          const double input = to_double(recipe.format, inputs[i]);
          out[i] = product ? out[i] * input : out[i] + input;
        }
      }
    }
  });
  if (recipe.op == RP_AVG) {
    for (uint32_t i = 0; i < tile.count; ++i) out[i] /= recipe.ranks;
  }
}

// The least that one rank changes a result by, dropped or counted twice, must outweigh rounding both ways.
bool sees_dropped_rank(const Recipe& recipe) {
  if (!recipe.rounds) return !average_vanishes(recipe);
  const double least_change = recipe.op == RP_PROD ? 0.5 / (1 << factor_shift(recipe)) : 1.0 / (2 * recipe.ranks - 1);
  return (1 + least_change) * recipe.bound.low > recipe.bound.high;
}

}  // namespace

const Generator kRandom{random_recipe, values, reference, sees_dropped_rank};

}  // namespace rankproof::check
