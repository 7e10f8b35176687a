// Random data from a hash of the index. The reduction is computed by drawing every rank's tile again.
#include <algorithm>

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

// A rank's draws for the tile's elements, written to `room`.
const uint64_t* draw_tile(const Recipe& recipe, const Tile& tile, uint32_t rank, uint64_t* room) {
  vectorised([room, key = subkey(recipe.key, rank), first = tile.first, count = tile.count] {
    for (uint32_t i = 0; i < count; ++i) room[i] = subkey(key, first + i);
  });
  return room;
}

// The first element of the tile that has this turn; it may lie beyond the tile's end.
uint32_t first_of_turn(const Recipe& recipe, const Tile& tile, uint32_t turn) {
  return (turn + recipe.turns.count - recipe.turns.at(tile.first)) % recipe.turns.count;
}

// Moves, min and max draw a place in the order of values; for min it is counted from the top.
template <class E>
void ordered_values(const Recipe& recipe, const Tile& tile, uint32_t begin, uint32_t end, typename E::Bits* out) {
  using Bits = typename E::Bits;
  using Word = typename E::Word;
  const Format format = recipe.format;
  const uint32_t bits = place_bits(format), count = tile.count;
  const Bits mask = Bits(low_bits(bits)), upper_half = mask / 2 + 1, flipped = recipe.op == RP_MIN ? mask : 0;
  // In a turn that a rank wins, only that rank is in the upper half.
  Bits masks[kTileElements];
  std::fill_n(masks, count, mask);
  if (is_extreme(recipe)) {
    for (uint32_t i = 0, turn = recipe.turns.at(tile.first); i < count; ++i) {
      if (turn < recipe.ranks) masks[i] = mask / 2;
      if (++turn == recipe.turns.count) turn = 0;
    }
  }
  std::fill_n(out, count, 0);
  uint64_t room[kTileElements];
  for (uint32_t rank = begin; rank < end; ++rank) {
    const uint64_t* const draws = draw_tile(recipe, tile, rank, room);
    vectorised([=, &masks] {
      for (uint32_t i = 0; i < count; ++i) out[i] = larger_of(out[i], Bits(draws[i] & masks[i]));
    });
    if (!is_extreme(recipe)) continue;
    for (uint32_t i = first_of_turn(recipe, tile, rank); i < count; i += recipe.turns.count) {
      out[i] = Bits((draws[i] & mask) | upper_half);
    }
  }
  vectorised([=] {
    for (uint32_t i = 0; i < count; ++i)
      out[i] = nth_value<E>(format, Word(out[i] ^ flipped), bits, Word(bits_of_one(format)));
  });
}

// Integer sums and products take turns as exact data does, each member within its part of the range.
template <class Bits>
void integer_values(const Recipe& recipe, const Tile& tile, uint32_t begin, uint32_t end, Bits* out) {
  const bool product = recipe.op == RP_PROD;
  const uint32_t members = recipe.turns.most_members(), turns = recipe.turns.count, count = tile.count;
  const uint64_t least = product ? 2 : recipe.least;
  const uint64_t most = product ? std::max(least, low_bits(recipe.format.digits / members)) : recipe.limit / members;
  // With both signs, a share could carry an average across the double-width step at zero unseen.
  const uint64_t sign_mask = recipe.format.is_signed && recipe.op != RP_AVG;
  std::fill_n(out, count, product);
  uint64_t room[kTileElements];
  for (uint32_t rank = begin; rank < end; ++rank) {
    const uint32_t first = first_of_turn(recipe, tile, rank % turns);
    if (first >= count) continue;
    const uint64_t* const draws = draw_tile(recipe, tile, rank, room);
    for (uint32_t i = first; i < count; i += turns) {
      const uint64_t value = negated_if(0 - (draws[i] & sign_mask), least + (draws[i] >> 1) % (most - least + 1));
      out[i] = Bits(product ? out[i] * value : out[i] + value);
    }
  }
  if (recipe.op == RP_AVG && tile.source == RP_REDUCED) {
    for (uint32_t i = 0; i < count; ++i) out[i] /= recipe.ranks;
  }
}

// Calls `use(i, bits, whether it is a factor)` for each input. Terms are uniform in [1, 2); factors have either sign.
template <class Bits, class Use>
void each_float(const Recipe& recipe, const Tile& tile, uint32_t rank, const Use& use) {
  uint64_t room[kTileElements];
  const uint64_t* const draws = draw_tile(recipe, tile, rank, room);
  const bool product = recipe.op == RP_PROD;
  const Bits one = Bits(bits_of_one(recipe.format)), fraction = Bits(low_bits(recipe.format.digits - 1));
  const uint32_t shift = factor_shift(recipe), count = tile.count;
  vectorised([=] {
    if (product) {
      for (uint32_t i = 0; i < count; ++i) {
        const uint64_t sign = draws[i] >> 63 << (8 * sizeof(Bits) - 1),
                       factor = (draws[i] & fraction) | (fraction / 2 + 1);
        use(i, one | sign | factor >> shift, true);
      }
    } else {
      for (uint32_t i = 0; i < count; ++i) use(i, one | (draws[i] & fraction), false);
    }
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
      each_float<typename E::Bits>(recipe, tile, begin, [=](uint32_t i, uint64_t input, bool) { bits[i] = input; });
    } else {
      integer_values(recipe, tile, begin, end, bits);
    }
  });
}

void reference(const Recipe& recipe, const Tile& tile, double* out) {
  // An input's fraction and sign are moved to where a double has them; its exponent is always 0.
  const uint32_t to_fraction = 53 - recipe.format.digits;
  with_element(recipe.format, [&](auto element) {
    using E = decltype(element);
    if constexpr (E::is_float) {
      const uint64_t one = bits_of_one(recipe.format);
      vectorised([=, count = tile.count, start = double(recipe.op == RP_PROD)] { std::fill_n(out, count, start); });
      for (uint32_t rank = 0; rank < recipe.ranks; ++rank) {
        each_float<typename E::Bits>(recipe, tile, rank, [=](uint32_t i, uint64_t bits, bool is_factor) {
          const uint64_t sign = is_factor ? bits & E::sign_bit : 0, fraction = (bits ^ sign ^ one) << to_fraction;
          const double input =
              same_bits<double>(sign << (64 - 8 * sizeof(typename E::Bits)) | same_bits<uint64_t>(1.0) | fraction);
          out[i] = is_factor ? out[i] * input : out[i] + input;
        });
      }
    }
  });
  if (recipe.op == RP_AVG) {
    vectorised([out, count = tile.count, ranks = recipe.ranks] {
      for (uint32_t i = 0; i < count; ++i) out[i] /= ranks;
    });
  }
}

// The least that one rank changes a result by, dropped or counted twice, must outweigh rounding both ways.
bool sees_dropped_rank(const Recipe& recipe) {
  if (!recipe.rounds) return !average_vanishes(recipe);
  const double least_change = recipe.op == RP_PROD ? 0.5 / (1 << factor_shift(recipe)) : 1.0 / (2 * recipe.ranks - 1);
  return (1 + least_change) * recipe.bound.low > recipe.bound.high;
}

}  // namespace

const Generator kRandom{random_recipe, values, nullptr, reference, sees_dropped_rank};

}  // namespace rankproof::check
