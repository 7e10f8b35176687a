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

// The numbers from `first` to `last`, wrapping round. It is held so that a test is one signed comparison.
struct Window {
  uint32_t shift;
  int32_t end;

  RP_PORTABLE bool lacks(uint32_t number) const { return int32_t(number + shift) > end; }
};

RP_PORTABLE Window make_window(uint32_t first, uint32_t last) {
  return {(1u << 31) - first, int32_t(last - first + (1u << 31))};
}

// A lot is a hash that picks one member of a turn: the one in seat (lot >> 16) * members >> 16.
RP_PORTABLE Window lots_of_seat(uint32_t seat, uint32_t members) {
  const uint32_t first = ((seat << 16) + members - 1) / members, end = (((seat + 1) << 16) + members - 1) / members;
  return make_window(first << 16, (end << 16) - 1);
}

// An element's phase is (the block's first turn + offset) * ceil(2^32 / turns), which wraps as its turn does. That is
// turn * ceil(2^32 / turns), and a drift of less than this, so a turn is told without a division.
constexpr uint32_t kMostDrift = 1 << 17;
static_assert(kBlockElements + RP_CHECK_MAX_RANKS <= kMostDrift && RP_CHECK_MAX_RANKS <= 1 << 14);

// What is constant over one source's aligned run of kBlockElements, so that an element needs no 64-bit index.
struct Block {
  uint64_t key;            // the same for all sources
  uint64_t before, after;  // the multipliers of two terms that neighbouring sources cancel
  uint64_t own;            // a multiplier of this source alone
  uint32_t steady_key;     // the same in all iterations, but for a top bit that alternates
  uint32_t first_phase, phase_step;
  Window own_turn, smaller_turns;  // of phases
  Window own_seat, next_seat;      // of lots
};

RP_PORTABLE Block make_block(const Recipe& recipe, int32_t source, uint64_t index) {
  const uint64_t number = index / kBlockElements;
  const uint32_t rank = source == RP_REDUCED ? recipe.ranks - 1 : source;
  Block block{};
  block.key = subkey(recipe.key, number);
  if (recipe.op == RP_NO_OP) {
    block.steady_key = uint32_t(subkey(~recipe.seed_key, number)) ^ recipe.parity << 31;
    block.own = rank * kGolden;
    // A byte tells 256 ranks apart at every index; the next 256 get unrelated data.
    if (recipe.format.width == 8) block.key = subkey(block.key, rank >> 8);
    return block;
  }
  const Turns& turns = recipe.turns;
  const uint32_t turn = rank % turns.count, seat = rank / turns.count, members = turns.members_of(turn);
  block.phase_step = ~0u / turns.count + 1;
  block.first_phase = turns.at(number * kBlockElements) * block.phase_step;
  block.own_turn = make_window(turn * block.phase_step, turn * block.phase_step + kMostDrift - 1);
  block.smaller_turns = make_window(turns.larger * block.phase_step, ~0u);
  block.own_seat = lots_of_seat(seat, members);
  block.next_seat = lots_of_seat(seat + 1 == members ? 0 : seat + 1, members);
  block.own = subkey(~block.key, rank) | 1;
  // The chain of a product's signs runs through all ranks; that of a sum's swings, through a turn and back to 0.
  const uint32_t link = recipe.op == RP_PROD ? rank : seat;
  block.before = link > 0 ? subkey(block.key, link) | 1 : 0;
  block.after = recipe.op == RP_PROD || link + 1 < members ? subkey(block.key, link + 1) | 1 : 0;
  return block;
}

// What depends on an element's offset in its block. Each part grows by a constant, so a loop need not multiply.
// Pass it by reference: clang packs an argument's parts into 64 bits, and then vectorises nothing.
template <class Word>
struct Cursor {
  static constexpr uint32_t kSteadyStep = kGolden >> 32;
  static constexpr Word kStep = kGolden >> (64 - 8 * sizeof(Word));

  Word counter;
  uint32_t steady, phase;

  RP_PORTABLE Cursor(const Block& block, uint32_t offset)
      : counter(Word(block.key) + (offset + (sizeof(Word) == 8)) * kStep),
        steady(block.steady_key + offset * kSteadyStep),
        phase(block.first_phase + offset * block.phase_step) {}

  RP_PORTABLE Cursor(const Block& block, const Cursor& from, uint32_t elements)
      : counter(from.counter + elements * kStep),
        steady(from.steady + elements * kSteadyStep),
        phase(from.phase + elements * block.phase_step) {}

  RP_PORTABLE Word noise(const Block& block) const {
    return scramble(Word(sizeof(Word) == 8 ? counter : counter ^ block.key >> 32));
  }
};

template <class Word>
RP_PORTABLE uint32_t lot_of(Word noise) {
  return uint32_t(noise) * uint32_t(kGolden);
}

// Floats take the middle half of the exponents, which costs one bit.
template <class E>
constexpr uint32_t kPlaceBits = 8 * sizeof(typename E::Bits) - E::is_float;

template <class E, class Word = typename E::Word>
RP_PORTABLE Word value_at_place(const Format& format, Word place) {
  return nth_value<E>(format, place, kPlaceBits<E>, Word{1} << (kPlaceBits<E> - 2));
}

template <class E, class Word = typename E::Word>
RP_PORTABLE Word moved_value(const Recipe& recipe, const Block& block, const Cursor<Word>& at, Word noise) {
  return value_at_place<E>(recipe.format, Word(2 * noise + (at.steady >> 31) + Word(block.own)));
}

// The rank whose turn it is holds the extreme; the others lie just short of it, or anywhere behind.
template <class E, bool Reduced, class Word = typename E::Word>
RP_PORTABLE Word extreme_value(const Recipe& recipe, const Block& block, const Cursor<Word>& at, Word noise) {
  constexpr uint32_t unused = E::word_width - kPlaceBits<E>;
  Word place = larger_of(Word(noise >> unused), Word{1});
  if constexpr (!Reduced) {
    const Word loses = all_if<Word>(block.own_turn.lacks(at.phase));
    place = smaller_of(Word(noise * Word(block.own) >> unused | ~loses), Word(place + loses));
  }
  return value_at_place<E>(recipe.format, Word(place ^ all_if<Word>(recipe.op == RP_MIN)));
}

// Vector units divide no integers. The half keeps the product further from a whole number than rounding can move it.
RP_PORTABLE uint32_t quotient(uint32_t sum, uint32_t ranks) { return int32_t((int32_t(sum) + 0.5) * (1.0 / ranks)); }
RP_PORTABLE uint64_t quotient(uint64_t sum, uint32_t ranks) { return sum / ranks; }

// All shares of an element have one sign and one scale, so no partial sum is larger or finer than the total.
// `InTurns` may be false where there is one turn, to spare arithmetic.
template <class E, bool Reduced, bool InTurns = true, bool Divided = false, class Word = typename E::Word>
RP_PORTABLE Word summed_value(const Recipe& recipe, const Block& block, const Cursor<Word>& at, Word noise) {
  const Format& format = recipe.format;
  const Word bonus = noise & Word(recipe.bonus_mask);
  const Word share = Word(recipe.least + low_bits(recipe.swing_bits));
  Word magnitude, bits;
  if constexpr (Reduced) {
    magnitude = share * recipe.turns.members + bonus;
    if constexpr (InTurns) magnitude += share & all_if<Word>(block.smaller_turns.lacks(at.phase));
    if constexpr (Divided) magnitude = quotient(magnitude, recipe.ranks);
  } else {
    // A swing is the top bits of a product. Where it has none, the product is made 0: no shift is as wide as a word.
    const Word swings = all_if<Word>(recipe.swing_bits), unused = (0 - recipe.swing_bits) % E::word_width;
    magnitude = share + (noise * (Word(block.after) & swings) >> unused);
    magnitude -= noise * (Word(block.before) & swings) >> unused;
    magnitude += bonus & ~all_if<Word>(block.own_seat.lacks(lot_of(noise)));
  }
  if constexpr (E::is_float) {
    // The top bit of the noise is the sign and the next three are the scale; one shift puts both in their places.
    const uint32_t fraction_bits = format.digits - 1;
    const Word spread = signed_shift(noise, E::word_width - 4 - fraction_bits);
    const Word exponent = Word(recipe.least_scale) - (Reduced ? recipe.shift : 0);
    bits = float_bits<E>(format, magnitude, exponent);
    bits += spread & (E::sign_bit | Word(recipe.scale_mask) << fraction_bits);
  } else {
    bits = negated_if(signed_shift(noise, E::word_width - 1) & all_if<Word>(format.is_signed), magnitude);
  }
  return Reduced || !InTurns ? bits : bits & ~all_if<Word>(block.own_turn.lacks(at.phase));
}

template <class E, bool Reduced, class Word = typename E::Word>
RP_PORTABLE Word multiplied_value(const Recipe& recipe, const Block& block, const Cursor<Word>& at, Word noise) {
  const Word member = Reduced ? ~Word{0} : ~all_if<Word>(block.own_turn.lacks(at.phase));
  // Whether the source has a factor that depends on the turn: a reduction has one more in the larger turns.
  const Word has_factor = Reduced ? all_if<Word>(block.smaller_turns.lacks(at.phase)) : member;
  const uint32_t first_bits = recipe.multiplier_bits[0], second_bits = recipe.multiplier_bits[1];
  Word first = noise & member & Word(low_bits(first_bits));
  Word second = (noise & member) >> first_bits & Word(low_bits(second_bits));
  Word signs = noise * Word(block.after);
  if constexpr (!Reduced) {
    first &= ~all_if<Word>(block.own_seat.lacks(lot_of(noise)));
    second &= ~all_if<Word>(block.next_seat.lacks(lot_of(noise)));
    signs ^= noise * Word(block.before);
  }
  const Word negative = signed_shift(signs, E::word_width - 1);
  if constexpr (E::is_float) {
    // The members of an element all double it, or all halve it.
    const Word steps = (Reduced ? recipe.turns.members : 0) - has_factor;
    const Word magnitude = (first + (Word{1} << first_bits)) * (second + (Word{1} << second_bits));
    const Word bits = float_bits<E>(recipe.format, magnitude, Word{0} - first_bits - second_bits);
    const Word scale = negated_if(signed_shift(noise, E::word_width - 1), steps) << (recipe.format.digits - 1);
    return (bits + scale) | (negative & E::sign_bit);
  } else {
    const Word power = Reduced ? recipe.factor_power : 1,
               factors = power + (has_factor & Word(power * (recipe.factor - 1)));
    return negated_if(negative & all_if<Word>(recipe.format.is_signed), Word(factors * (first + 1) * (second + 1)));
  }
}

// Calls `visit` with the source's function of (recipe, block, cursor, noise). Its low bits are the element.
// A reduction that rounds gives its exact sum.
template <class E, class Visitor>
RP_PORTABLE auto with_formula(const Recipe& recipe, int32_t source, const Visitor& visit) {
#define RP_FORMULA(...)                                                 \
  visit([](const Recipe& r, const Block& b, const auto& at, auto noise) \
            RP_INLINED { return __VA_ARGS__(r, b, at, noise); })
  const bool reduced = source == RP_REDUCED;
  switch (recipe.op) {
    case RP_NO_OP: return RP_FORMULA(moved_value<E>);
    case RP_PROD: return reduced ? RP_FORMULA(multiplied_value<E, true>) : RP_FORMULA(multiplied_value<E, false>);
    case RP_MIN:
    case RP_MAX: return reduced ? RP_FORMULA(extreme_value<E, true>) : RP_FORMULA(extreme_value<E, false>);
    case RP_AVG:
      if constexpr (!E::is_float) {
        if (reduced) return RP_FORMULA(summed_value<E, true, true, true>);
      }
      break;
    case RP_SUM: break;
  }
  if constexpr (E::word_width == 32) {
    if (recipe.turns.count == 1) {
      return reduced ? RP_FORMULA(summed_value<E, true, false>) : RP_FORMULA(summed_value<E, false, false>);
    }
  }
  return reduced ? RP_FORMULA(summed_value<E, true>) : RP_FORMULA(summed_value<E, false>);
#undef RP_FORMULA
}

template <class E, class Formula>
RP_PORTABLE typename E::Bits element_at(const Recipe& recipe, const Block& block, const Formula& formula,
                                        uint32_t offset) {
  const Cursor<typename E::Word> at(block, offset);
  return typename E::Bits(formula(recipe, block, at, at.noise(block)));
}

// Only where `recipe.rounds`.
RP_PORTABLE double exact_reference(const Recipe& recipe, uint64_t index) {
  const Block block = make_block(recipe, RP_REDUCED, index);
  return with_element(recipe.format, [&](auto element) -> double {
    using E = decltype(element);
    const Cursor<typename E::Word> at(block, index % kBlockElements);
    const auto sum = typename E::Bits(summed_value<E, true>(recipe, block, at, at.noise(block)));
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
    return with_formula<E>(recipe, source,
                           [&](auto formula) -> uint64_t { return element_at<E>(recipe, block, formula, offset); });
  });
}

// A verdict's digest is the wrapping sum of these, so it depends on no order. One changed element always changes it.
// The index is `first + later`, with no carry into its upper half.
template <class Bits>
RP_PORTABLE uint64_t digest_term(uint64_t first, uint32_t later, Bits bits) {
  using Word = typename Element<Bits, true>::Word;
  return scramble(Word(bits + (Word(first) + later) * Word(kGolden) + Word(first >> 32)));
}

}  // namespace rankproof::check
#endif
