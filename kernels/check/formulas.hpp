// The generator: any scalar of any rank's input, from the seed, the iteration and its index.
//
// This one text runs on vectors, on a GPU, and in every reproducer, since rankproof.reproducers.generator prints it
// as C and as Python. So keep to what those share: unsigned arithmetic that wraps, with no branch and no cast. A Word
// is at least `width` bits wide, and only that many bits of a result count.
#pragma once

#include "scalars.hpp"

namespace rankproof::check {

// SplitMix64's, and a bijection.
RP_PORTABLE uint64_t mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// A formula gives the reduction of the seats from `begin` up to `end`, and so the input of one seat too.
template <class Word>
struct Formulas : rp_recipe {
  RP_PORTABLE uint64_t key_of(uint64_t seed, uint64_t iteration) const {
    return mix(mix(seed) + iteration) * 2 + (iteration & 1);
  }

  RP_PORTABLE uint64_t first_turn(uint64_t seed, uint64_t iteration) const {
    return (seed % turns + iteration % turns * stride) % turns;
  }

  RP_PORTABLE uint64_t stream_of(uint64_t key, uint64_t seat) const { return mix(key - 1 - seat / sharing); }

  // 64 bits of a stream, from a counter that steps by `golden`. Those of `steady` are unlike the last iteration's.
  RP_PORTABLE Word noise_word(uint64_t key, uint64_t stream, Word counter) const {
    const Word x = ((counter + stream) ^ (counter + stream) >> 32) * 0xd6e8feb86659fd93;
    return ((x ^ x >> 32) & ~steady) | ((counter ^ (0 - (key & 1))) & steady);
  }

  RP_PORTABLE Word noise_at(uint64_t key, uint64_t stream, Word index) const {
    return noise_word(key, stream, (index * width >> 6) * golden) >> (index * width & 63) & ones;
  }

  // All ones where the noise's lot falls to one of the seats. The last seat has what is left over, and any after it
  // none.
  RP_PORTABLE Word picked(Word noise, uint64_t key, uint64_t begin, uint64_t end) const {
    const uint64_t last = (end * lots * (end < members) - 1 - begin * lots) & ones;
    return at_most((noise * (key >> 1 | 1) - begin * lots) & ones, last) & ones * (begin < members);
  }

  // Negated where the top bit of `sign` is set, if the type has signs.
  RP_PORTABLE Word with_sign(Word sign, Word magnitude) const {
    const Word negative = ~at_most(sign & sign_bit * is_signed, 0);
    return (magnitude ^ negative) - negative;
  }

  // The bits of the value at this place in ascending order. Floats keep to the middle half of their exponents.
  RP_PORTABLE Word ordered(Word place) const {
    return ((place & low_mask) ^ (at_most(place & sign_bit >> 1, 0) & turn_over)) + offset;
  }

  RP_PORTABLE Word moved(Word noise, uint64_t, uint64_t begin, uint64_t) const {
    return ordered(noise + begin * golden);
  }

  // What a seat gives back, and the seat before it gives besides its share.
  RP_PORTABLE Word swing(Word noise, uint64_t key, uint64_t seat) const {
    return (noise * ((mix(key + seat) | 1) * (0 < seat) * (seat < members) * (0 < swing_shift)) & ones) >> swing_shift;
  }

  RP_PORTABLE Word summed(Word noise, uint64_t key, uint64_t begin, uint64_t end) const {
    const Word bonus = noise & bonus_mask & picked(noise, key, begin, end);
    return swing(noise, key, end) - swing(noise, key, begin) + (end - begin) * share + bonus;
  }

  RP_PORTABLE Word integer_sum(Word noise, uint64_t key, uint64_t begin, uint64_t end) const {
    return with_sign(noise, summed(noise, key, begin, end));
  }

  RP_PORTABLE Word float_sum(Word noise, uint64_t key, uint64_t begin, uint64_t end) const {
    return as_float(summed(noise, key, begin, end), digits, bias) + (noise & mask) + offset;
  }

  RP_PORTABLE Word signs(Word noise, uint64_t key, uint64_t begin, uint64_t end) const {
    return noise * ((mix(key + begin) | 1) * (0 < begin)) ^ noise * (mix(key + end) | 1);
  }

  RP_PORTABLE Word integer_product(Word noise, uint64_t key, uint64_t begin, uint64_t end) const {
    const Word first = noise & first_mask & picked(noise, key, begin, end);
    const Word second = noise >> second_shift & second_mask & picked(noise, key >> 8, begin, end);
    return with_sign(signs(noise, key, begin, end), (first + 1) * (second + 1) * factor);
  }

  RP_PORTABLE Word float_product(Word noise, uint64_t key, uint64_t begin, uint64_t end) const {
    const Word first = noise & first_mask & picked(noise, key, begin, end);
    const Word second = noise >> second_shift & second_mask & picked(noise, key >> 8, begin, end);
    const Word size = as_float((first + (first_mask + 1)) * (second + (second_mask + 1)), digits, bias) + offset;
    return size + (with_sign(noise, end - begin) << (digits - 1)) + (signs(noise, key, begin, end) & sign_bit);
  }

  RP_PORTABLE Word best_place(Word noise) const { return mask - least(noise & mask, mask - 1); }

  RP_PORTABLE Word winner(Word noise, uint64_t, uint64_t, uint64_t) const { return ordered(best_place(noise) ^ flip); }

  RP_PORTABLE Word loser(Word noise, uint64_t key, uint64_t begin, uint64_t) const {
    return ordered(least(noise * (mix(key + begin) | 1) & mask, best_place(noise) - 1) ^ flip);
  }

  RP_PORTABLE Word idle(Word noise, uint64_t, uint64_t, uint64_t) const { return (noise & 0) + neutral; }

  // The rest give one seat's input only.
  RP_PORTABLE Word masked(Word noise, uint64_t, uint64_t, uint64_t) const { return (noise & mask) + offset; }

  // 0 or 1, and on odd seats 0 or 2 unless the type is bool.
  RP_PORTABLE Word truth(Word noise, uint64_t, uint64_t begin, uint64_t) const { return noise & (1 + (begin & mask)); }

  // A few units of either sign, or one time in eight an infinity or a NaN.
  RP_PORTABLE Word special(Word noise, uint64_t, uint64_t, uint64_t) const {
    const Word is_finite = (noise >> 2 & noise >> 3 & noise >> 4 & 1) - 1;
    const Word other = (noise & 1) << (digits - 2) | infinity;
    return (noise & sign_bit) | ((noise & mask) * unit & is_finite) | (other & ~is_finite);
  }
};

}  // namespace rankproof::check
