// What follows from an rp_data alone: who contributes to which element, how much, and how far a result may round.
// README.md gives the reasoning. Compiles for a CUDA device too.
#ifndef RANKPROOF_CHECK_RECIPE_HPP
#define RANKPROOF_CHECK_RECIPE_HPP

#include "format.hpp"

namespace rankproof::check {

// Where a type has no room for all ranks, they take turns: rank r contributes to the elements of turn r % count.
struct Turns {
  uint32_t count;
  uint32_t stride;   // the turn advances by 1 per index, and by this per iteration
  uint32_t first;    // of index 0
  uint32_t members;  // of a turn; those below `larger` have one more
  uint32_t larger;

  RP_PORTABLE uint32_t members_of(uint32_t turn) const { return members + (turn < larger); }
  RP_PORTABLE uint32_t most_members() const { return members_of(0); }
  RP_PORTABLE uint32_t at(uint64_t index) const { return uint32_t((index % count + first) % count); }
};

// A result is right if its ratio to the reference lies in [low, high].
struct Bound {
  double low, high;

  RP_PORTABLE bool holds(double actual, double reference) const {
    const double one_end = reference * low, other_end = reference * high;
    return ((actual >= one_end) & (actual <= other_end)) | ((actual <= one_end) & (actual >= other_end));
  }
};

struct Recipe {
  Format format;
  rp_op op;
  uint32_t ranks;
  uint64_t seed_key;
  uint64_t key;  // of seed and iteration
  uint32_t parity;
  Turns turns;
  bool rounds;  // the reduction is held to `bound`, not compared bit for bit
  Bound bound;
  // sum and avg: a member gives least - 1 + 2^swing_bits, give or take less than 2^swing_bits; one adds a bonus
  uint64_t limit, least, bonus_mask;
  uint32_t swing_bits;
  int32_t least_scale;  // a float is scaled by 2^(this + some bits of noise)
  uint32_t scale_mask;  // those bits
  uint32_t shift;       // a float avg at a power-of-two rank count divides by 2^shift
  // prod: a member gives `factor`, and two of them a random multiplier besides
  uint64_t factor, factor_power;  // factor^turns.members
  uint32_t multiplier_bits[2];
};

RP_PORTABLE bool is_valid(const rp_data& data) {
  return (data.kind == RP_EXACT || data.kind == RP_RANDOM) && data.dtype >= 0 && data.dtype < RP_DTYPE_COUNT &&
         data.op >= RP_NO_OP && data.op < RP_OP_COUNT && data.ranks >= 1 && data.ranks <= RP_CHECK_MAX_RANKS;
}

RP_PORTABLE bool is_valid(const rp_data& data, const rp_span& span) {
  const int32_t lowest_source = data.op == RP_NO_OP ? 0 : RP_REDUCED;
  return is_valid(data) && span.source >= lowest_source && span.source < data.ranks && span.count <= ~span.first;
}

RP_PORTABLE bool coprime(uint32_t a, uint32_t b) {
  while (b) {
    const uint32_t rest = a % b;
    a = b;
    b = rest;
  }
  return a == 1;
}

RP_PORTABLE Turns make_turns(const rp_data& data, uint32_t count) {
  // A stride near the golden section spreads any run of iterations evenly over the turns.
  uint32_t stride = count * 618 / 1000;
  while (!coprime(stride, count)) ++stride;
  const uint32_t first = uint32_t((subkey(data.seed, 1) % count + data.iteration % count * stride) % count);
  return {count, stride, first, data.ranks / count, data.ranks % count};
}

RP_PORTABLE Turns turns_of_at_most(const rp_data& data, uint64_t members) {
  return make_turns(data, uint32_t((data.ranks + members - 1) / members));
}

// Allows so many roundings in the dtype, and so many more in the float64 reference.
RP_PORTABLE Bound make_bound(const Format& format, uint32_t roundings, uint32_t reference_roundings) {
  // For float64, 1 + 2^-53 is not a double, so the next one up stands in.
  const double unit = 1.0 / double(uint64_t{1} << (format.digits < 52 ? format.digits : 52));
  const double slack = (reference_roundings + 2) * 0x1p-52;
  Bound bound{1 - slack, 1 + slack};
  for (Bound power{1 - unit, 1 + unit}; roundings; roundings /= 2) {
    if (roundings % 2) bound = {bound.low * power.low, bound.high * power.high};
    power = {power.low * power.low, power.high * power.high};
  }
  return bound;
}

// An 8-bit sum that does not overflow is smaller than a large rank count, so its average is 0 whatever the inputs.
RP_PORTABLE bool average_vanishes(const Recipe& recipe) {
  return recipe.op == RP_AVG && !recipe.format.is_float() && recipe.ranks > low_bits(recipe.format.digits);
}

// Half of the range goes to the members' shares, and the rest to the bonus that makes results differ.
RP_PORTABLE void plan_sum(const rp_data& data, Recipe& recipe) {
  const uint64_t ranks = recipe.ranks;
  const bool average = data.op == RP_AVG, is_float = recipe.format.is_float();
  recipe.limit = low_bits(recipe.format.digits);
  recipe.least = 1;
  recipe.rounds = average && is_float && (ranks & (ranks - 1));
  if (average && is_float && !recipe.rounds) recipe.shift = floor_log2(ranks);
  // A float16 share must stay normal when it is divided by the rank count.
  const bool only_up = average && recipe.format.bias == 15 && ranks > 1024;
  recipe.least_scale = only_up ? 0 : -4;
  recipe.scale_mask = only_up ? 3 : 7;
  if (average && !is_float && !average_vanishes(recipe)) {
    recipe.least = ranks;  // enough to move the quotient
    // A share counted twice must not wrap round to the same quotient.
    if (!recipe.format.is_signed) recipe.limit = 2 * ranks > 256 ? ranks : 256 - ranks;
  }
  const uint64_t half = recipe.limit / 2 + 1, budget = half > recipe.least ? half : recipe.least;
  uint64_t members = budget / recipe.least;
  if (recipe.rounds) {  // a share must be wider than the bound, which grows with the members
    members = 0;
    for (uint64_t step = RP_CHECK_MAX_RANKS; step; step /= 2) {
      if (const uint64_t more = members + step; more * (2 * more + 8) <= budget) members = more;
    }
  }
  recipe.turns = turns_of_at_most(data, members);
  members = recipe.turns.most_members();
  if (recipe.rounds) {
    recipe.least = (2 * members + 8) << (recipe.format.width == 64 ? 2 : 0);  // the reference rounds as much
    recipe.bound = make_bound(recipe.format, uint32_t(members) + 2, 1);
  }
  recipe.swing_bits = floor_log2(budget / members - recipe.least + 1);
  const uint64_t shares = members * (recipe.least + low_bits(recipe.swing_bits));
  recipe.bonus_mask = low_bits(floor_log2(recipe.limit - shares + 1));
}

// Floats spend the exponent on the members and the significand on the multipliers; integers share their digits.
RP_PORTABLE void plan_product(const rp_data& data, Recipe& recipe) {
  const Format& format = recipe.format;
  recipe.limit = low_bits(format.digits);
  recipe.turns = turns_of_at_most(data, format.is_float() ? format.bias - 1 : format.digits / 2 + 1);
  uint32_t spare_bits = format.digits - 2;
  if (!format.is_float()) {
    recipe.factor = format.width == 8 ? 2 : 3;  // 3 keeps the low bits in use
    recipe.factor_power = 1;
    for (uint32_t member = 0; member < recipe.turns.members; ++member) recipe.factor_power *= recipe.factor;
    spare_bits = floor_log2(recipe.limit / recipe.factor_power / (recipe.turns.larger ? recipe.factor : 1));
  }
  recipe.multiplier_bits[0] = spare_bits / 2;
  recipe.multiplier_bits[1] = spare_bits - spare_bits / 2;
}

// The recipe of exact data; `data` must be valid.
RP_PORTABLE Recipe make_recipe(const rp_data& data) {
  Recipe recipe{};
  recipe.format = format_of(data.dtype);
  recipe.op = rp_op(data.op);
  recipe.ranks = data.ranks;
  recipe.seed_key = subkey(data.seed, 0);
  recipe.key = subkey(recipe.seed_key, data.iteration);
  recipe.parity = data.iteration & 1;
  switch (recipe.op) {
    case RP_NO_OP: recipe.turns = make_turns(data, 1); break;
    case RP_MIN:
    case RP_MAX: recipe.turns = make_turns(data, data.ranks); break;
    case RP_PROD: plan_product(data, recipe); break;
    case RP_SUM:
    case RP_AVG: plan_sum(data, recipe); break;
  }
  return recipe;
}

}  // namespace rankproof::check
#endif
