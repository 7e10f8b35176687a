// The numbers of std::mt19937_64, a tile at a time. The standard library makes them one by one, several times slower.
#ifndef RANKPROOF_CHECK_TWISTER_HPP
#define RANKPROOF_CHECK_TWISTER_HPP

#include <random>

#include "tile.hpp"

namespace rankproof::check {

class Twister {
 public:
  // The first `count` numbers of an engine with this seed, at most kTileElements.
  const uint64_t* draw(uint64_t seed, uint32_t count) {
    uint64_t* const words = words_;
    // A short draw reads only the start of the state.
    const size_t steps = (count + kGroup - 1) / kGroup * size_t{kGroup},
                 seeded = smaller_of(steps + Std::shift_size, Std::state_size);
    words[0] = seed;
    for (size_t i = 1; i < seeded; ++i) words[i] = seed = Std::initialization_multiplier * (seed ^ seed >> 62) + i;
    // The state slides along the array, and the numbers take the places that it leaves.
    vectorised([=] {
      for (size_t i = 0; i < steps / kGroup * kGroup; ++i) {
        const uint64_t next = twisted(words[i], words[i + 1]) ^ words[i + Std::shift_size];
        words[i + Std::state_size] = next;
        words[i] = tempered(next);
      }
    });
    return words;
  }

 private:
  using Std = std::mt19937_64;
  static constexpr uint32_t kGroup = 8;  // fills the widest vector
  static_assert(kTileElements % kGroup == 0);

  static uint64_t twisted(uint64_t word, uint64_t following) {
    const uint64_t joined = word ^ ((word ^ following) & low_bits(Std::mask_bits));
    return joined >> 1 ^ ((0 - (following & 1)) & Std::xor_mask);
  }

  static uint64_t tempered(uint64_t word) {
    word ^= word >> Std::tempering_u & Std::tempering_d;
    word ^= word << Std::tempering_s & Std::tempering_b;
    word ^= word << Std::tempering_t & Std::tempering_c;
    return word ^ word >> Std::tempering_l;
  }

  alignas(64) uint64_t words_[kTileElements + Std::state_size];
};

}  // namespace rankproof::check
#endif
