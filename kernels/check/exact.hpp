// Exact data: any element of any input, or of their reduction, in constant time. Compiles for a CUDA device too.
//
//   const Recipe recipe = make_recipe(data);  // once; plain data, fit to be a kernel argument
//   const uint64_t bits = exact_bits(recipe, source, index);
//
// Where `recipe.rounds`, judge RP_REDUCED by `recipe.bound.holds(actual, exact_reference(recipe, index))`.
#ifndef RANKPROOF_CHECK_EXACT_HPP
#define RANKPROOF_CHECK_EXACT_HPP

#include "recipe.hpp"

namespace rankproof::check {

constexpr uint32_t kBlockElements = 1 << 16;

// What is constant over one source's aligned run of kBlockElements, so that an element needs no 64-bit index.
struct Block {
  uint64_t key;            // the same for all sources
  uint64_t before, after;  // the multipliers of two terms that neighbouring sources cancel
  uint64_t own;            // a multiplier of this source alone
  uint32_t steady_key;     // the same in all iterations
  uint32_t first_turn, turn_reciprocal;
  uint32_t own_turn, seat, members;  // the source's turn, its place in it, and that turn's size
};

RP_PORTABLE Block make_block(const Recipe& recipe, int32_t source, uint64_t index) {
  const uint64_t number = index / kBlockElements;
  const uint32_t rank = source == RP_REDUCED ? recipe.ranks - 1 : source;
  Block block{};
  block.key = subkey(recipe.key, number);
  block.steady_key = uint32_t(subkey(~recipe.seed_key, number));
  block.first_turn = recipe.turns.at(number * kBlockElements);
  block.turn_reciprocal = ~0u / recipe.turns.count + 1;
  block.own_turn = rank % recipe.turns.count;
  block.seat = rank / recipe.turns.count;
  block.members = recipe.turns.members_of(block.own_turn);
  block.own = subkey(~block.key, rank) | 1;
  // The chain of a product's signs runs through all ranks; that of a sum's swings, through a turn and back to 0.
  const uint32_t link = recipe.op == RP_PROD ? rank : block.seat;
  block.before = link > 0 ? subkey(block.key, link) | 1 : 0;
  block.after = recipe.op == RP_PROD || link + 1 < block.members ? subkey(block.key, link + 1) | 1 : 0;
  if (recipe.op == RP_NO_OP) {
    block.own = rank * kGolden;
    // A byte tells 256 ranks apart at every index; the next 256 get unrelated data.
    if (recipe.format.width == 8) block.key = subkey(block.key, rank >> 8);
  }
  return block;
}

template <class Word>
RP_PORTABLE Word noise_at(uint64_t key, uint32_t offset) {
  if constexpr (sizeof(Word) == 8) {
    return subkey(key, offset);
  } else {
    return scramble((offset * uint32_t(kGolden >> 32) + uint32_t(key)) ^ uint32_t(key >> 32));
  }
}

// (first_turn + offset) % count, without a division. Exact, since the operands are at most 2^17 and 2^14.
RP_PORTABLE uint32_t turn_at(const Recipe& recipe, const Block& block, uint32_t offset) {
  static_assert(RP_CHECK_MAX_RANKS <= 1 << 14);
  const uint32_t fraction = (block.first_turn + offset) * block.turn_reciprocal;
  return ((fraction >> 14) + 1) * recipe.turns.count >> 18;
}

template <class Word>
RP_PORTABLE uint32_t pick_seat(Word noise, uint32_t members) {
  return (uint32_t(noise) * uint32_t(kGolden) >> 16) * members >> 16;
}

// Floats take the middle half of the exponents, which costs one bit.
template <class E>
constexpr uint32_t kPlaceBits = 8 * sizeof(typename E::Bits) - E::is_float;

template <class E, class Word = typename E::Word>
RP_PORTABLE Word value_at_place(const Format& format, Word place) {
  return nth_value<E>(format, Word(place & low_bits(kPlaceBits<E>)), kPlaceBits<E>, Word{1} << (kPlaceBits<E> - 2));
}

template <class E, class Word = typename E::Word>
RP_PORTABLE Word moved_value(const Recipe& recipe, const Block& block, uint32_t offset) {
  const Word alternating = ((offset * uint32_t(kGolden >> 32) + block.steady_key) >> 31) ^ recipe.parity;
  return value_at_place<E>(recipe.format, (noise_at<Word>(block.key, offset) << 1 | alternating) + Word(block.own));
}

// The rank whose turn it is holds the extreme; the others lie just short of it, or anywhere behind.
template <class E, bool Reduced, class Word = typename E::Word>
RP_PORTABLE Word extreme_value(const Recipe& recipe, const Block& block, uint32_t offset) {
  constexpr uint32_t unused = E::word_width - kPlaceBits<E>;
  const Word noise = noise_at<Word>(block.key, offset);
  Word place = noise >> unused;
  place += place == 0;
  if constexpr (!Reduced) {
    const Word behind = noise * Word(block.own) >> unused, losing = behind < place ? behind : place - 1;
    place = turn_at(recipe, block, offset) == block.own_turn ? place : losing;
  }
  return value_at_place<E>(recipe.format, Word(place ^ (0 - Word(recipe.op == RP_MIN))));
}

// All shares of an element have one sign and one scale, so no partial sum is larger or finer than the total.
template <class E, bool Reduced, bool Divided = false, class Word = typename E::Word>
RP_PORTABLE Word summed_value(const Recipe& recipe, const Block& block, uint32_t offset) {
  const Word noise = noise_at<Word>(block.key, offset), bonus = noise & Word(recipe.bonus_mask);
  const Word share = Word(recipe.least + low_bits(recipe.swing_bits));
  const uint32_t turn = turn_at(recipe, block, offset);
  Word magnitude, exponent = ((noise >> (E::word_width - 4) & 7) | recipe.scale_bit) - 4;
  if constexpr (Reduced) {
    magnitude = share * recipe.turns.members_of(turn) + bonus;
    exponent -= recipe.shift;
    if constexpr (Divided) magnitude /= recipe.ranks;
  } else {
    const uint32_t unused = E::word_width - 1 - recipe.swing_bits;
    magnitude = share + (noise * Word(block.after) >> 1 >> unused) - (noise * Word(block.before) >> 1 >> unused);
    magnitude += bonus & (0 - Word(pick_seat(noise, block.members) == block.seat));
    magnitude &= 0 - Word(turn == block.own_turn);
  }
  return encode<E>(recipe.format, Word(noise >> (E::word_width - 1) & recipe.format.is_signed), magnitude, exponent);
}

template <class E, bool Reduced, class Word = typename E::Word>
RP_PORTABLE Word multiplied_value(const Recipe& recipe, const Block& block, uint32_t offset) {
  const Word noise = noise_at<Word>(block.key, offset);
  const uint32_t turn = turn_at(recipe, block, offset);
  const Word member = Reduced || turn == block.own_turn;
  const uint32_t first_seat = pick_seat(noise, block.members);
  const uint32_t next_seat = block.seat + 1 == block.members ? 0 : block.seat + 1;
  const Word has_first = 0 - (Reduced | (member & (first_seat == block.seat)));
  const Word has_second = 0 - (Reduced | (member & (first_seat == next_seat)));
  const uint32_t first_bits = recipe.multiplier_bits[0], second_bits = recipe.multiplier_bits[1];
  const Word first = noise & Word(low_bits(first_bits)) & has_first;
  const Word second = noise >> first_bits & Word(low_bits(second_bits)) & has_second;
  const Word signs = noise * Word(block.after) ^ (Reduced ? 0 : noise * Word(block.before));
  const Word negative = signs >> (E::word_width - 1) & recipe.format.is_signed;
  if constexpr (E::is_float) {
    // The members of an element all double it, or all halve it.
    const Word steps = Reduced ? recipe.turns.members_of(turn) : member, halving = noise >> (E::word_width - 1);
    const Word magnitude = (first + (Word{1} << first_bits)) * (second + (Word{1} << second_bits));
    const Word exponent = (steps ^ (0 - halving)) + halving - first_bits - second_bits;
    return encode<E>(recipe.format, negative, magnitude, exponent);
  } else {
    const Word has_factor = Reduced ? turn < recipe.turns.larger : member;
    const Word factors = (1 + has_factor * Word(recipe.factor - 1)) * (Reduced ? Word(recipe.factor_power) : 1);
    return encode<E>(recipe.format, negative, Word(factors * (first + 1) * (second + 1)), Word{0});
  }
}

// Calls `visit` with the source's function of (recipe, block, offset). A reduction that rounds gives its exact sum.
template <class E, class Visitor>
RP_PORTABLE auto with_formula(const Recipe& recipe, int32_t source, const Visitor& visit) {
#define RP_FORMULA(...) \
  visit([](const Recipe& r, const Block& b, uint32_t offset) { return typename E::Bits(__VA_ARGS__(r, b, offset)); })
  const bool reduced = source == RP_REDUCED;
  switch (recipe.op) {
    case RP_NO_OP: return RP_FORMULA(moved_value<E>);
    case RP_PROD: return reduced ? RP_FORMULA(multiplied_value<E, true>) : RP_FORMULA(multiplied_value<E, false>);
    case RP_MIN:
    case RP_MAX: return reduced ? RP_FORMULA(extreme_value<E, true>) : RP_FORMULA(extreme_value<E, false>);
    case RP_AVG:
      if constexpr (!E::is_float) {
        if (reduced) return RP_FORMULA(summed_value<E, true, true>);
      }
      break;
    case RP_SUM: break;
  }
  return reduced ? RP_FORMULA(summed_value<E, true>) : RP_FORMULA(summed_value<E, false>);
#undef RP_FORMULA
}

// Only where `recipe.rounds`.
RP_PORTABLE double exact_reference(const Recipe& recipe, uint64_t index) {
  const Block block = make_block(recipe, RP_REDUCED, index);
  return with_element(recipe.format, [&](auto element) -> double {
    using E = decltype(element);
    const auto sum = typename E::Bits(summed_value<E, true>(recipe, block, index % kBlockElements));
    return to_double(recipe.format, sum) / recipe.ranks;
  });
}

// What rp_check_fill writes, in the low bits.
RP_PORTABLE uint64_t exact_bits(const Recipe& recipe, int32_t source, uint64_t index) {
  const Block block = make_block(recipe, source, index);
  return with_element(recipe.format, [&](auto element) -> uint64_t {
    using E = decltype(element);
    if (recipe.rounds && source == RP_REDUCED) {
      return from_double<typename E::Bits>(recipe.format, exact_reference(recipe, index));
    }
    const uint32_t offset = index % kBlockElements;
    return with_formula<E>(recipe, source, [&](auto formula) -> uint64_t { return formula(recipe, block, offset); });
  });
}

// A verdict's digest is the wrapping sum of these, so it depends on no order. One changed element always changes it.
template <class Bits>
RP_PORTABLE uint64_t digest_term(uint64_t index, Bits bits) {
  using Word = typename Element<Bits, true>::Word;
  return scramble(Word(bits + Word(index) * Word(kGolden) + Word(index >> 32)));
}

}  // namespace rankproof::check
#endif
