// A recipe's scalars as bit patterns and as numbers. Compiles for a CUDA device too.
#pragma once

#include <math.h>
#include <string.h>

#include "rankproof/check.h"

#ifdef __CUDACC__
#define RP_PORTABLE __host__ __device__ __forceinline__
#else
#define RP_PORTABLE inline __attribute__((always_inline))
#endif

namespace rankproof::check {

constexpr uint64_t golden = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio

template <class To, class From>
RP_PORTABLE To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// The three functions that formulas.hpp takes from the language that it runs in.
RP_PORTABLE uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

RP_PORTABLE uint64_t at_most(uint64_t a, uint64_t b) { return 0 - uint64_t(a <= b); }

// The bits of a positive whole number that the float format holds exactly.
RP_PORTABLE uint64_t as_float(uint64_t number, uint64_t digits, uint64_t bias) {
  return (same_bits<uint64_t>(double(int64_t(number))) >> (53 - digits)) + ((bias - 1023) << (digits - 1));
}

// Calls `visit` with a zero of the unsigned type that holds one scalar.
template <class Visitor>
RP_PORTABLE auto with_bits(const rp_recipe& recipe, const Visitor& visit) {
  if (recipe.width == 8) return visit(uint8_t{});
  if (recipe.width == 16) return visit(uint16_t{});
  return recipe.width == 32 ? visit(uint32_t{}) : visit(uint64_t{});
}

// A float format. It is small, so that a loop can keep it in registers.
struct Format {
  uint32_t digits, bias;

  RP_PORTABLE explicit Format(const rp_recipe& recipe) : digits(recipe.digits), bias(recipe.bias) {}

  template <class Bits>
  RP_PORTABLE double decode(Bits bits) const {
    if constexpr (sizeof(Bits) == 8) {
      return same_bits<double>(bits);
    } else if constexpr (sizeof(Bits) == 4) {
      return same_bits<float>(bits);
    } else {
      constexpr uint32_t top = 8 * sizeof(Bits) - 1;
      const uint32_t size = bits & ((1u << top) - 1), is_special = size >> (digits - 1) == 2 * bias + 1;
      const uint32_t wide = uint32_t(bits >> top) << 31 | size << (24 - digits) | is_special * 0x7f800000u;
      return same_bits<float>(wide) * same_bits<float>((254 - bias) << 23);
    }
  }

  // Rounds to nearest, ties to even. A finite value must be within the format's range.
  template <class Bits>
  RP_PORTABLE Bits encode(double value) const {
    if constexpr (sizeof(Bits) == 8) {
      return same_bits<Bits>(value);
    } else if constexpr (sizeof(Bits) == 4) {
      return same_bits<Bits>(float(value));
    } else {
      const uint32_t wide = same_bits<uint32_t>(float(value) * same_bits<float>(bias << 23)), dropped = 24 - digits;
      const uint32_t size = wide & 0x7fffffff, rounded = size + (1u << (dropped - 1)) - 1 + (size >> dropped & 1);
      constexpr uint32_t top = 8 * sizeof(Bits) - 1;
      return Bits(wide >> 31 << top | (rounded >> dropped & ((1u << top) - 1)));
    }
  }
};

// A result that may round is right if its ratio to the reference lies within this.
struct Bound {
  double low, high;

  RP_PORTABLE bool holds(double actual, double reference) const {
    const double one_end = reference * low, other_end = reference * high;
    return ((actual >= one_end) & (actual <= other_end)) | ((actual <= one_end) & (actual >= other_end));
  }
};

// Toward zero.
template <class Bits>
RP_PORTABLE Bits integer_average(Bits sum, bool is_signed, uint64_t ranks) {
  const bool is_negative = is_signed && sum >> (8 * sizeof(Bits) - 1);
  return is_negative ? Bits(0 - Bits(0 - sum) / ranks) : Bits(sum / ranks);
}

}  // namespace rankproof::check
