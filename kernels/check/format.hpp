// The dtypes as bit patterns, and the hashes that all data comes from. Compiles for a CUDA device too.
#ifndef RANKPROOF_CHECK_FORMAT_HPP
#define RANKPROOF_CHECK_FORMAT_HPP

#include <string.h>

#include <type_traits>

#include "rankproof/check.h"

#ifdef __CUDACC__
#define RP_PORTABLE __host__ __device__ __forceinline__
#define RP_INLINED
#else
// A lambda in a vectorised loop needs this: clang would build it apart, for the narrowest vector unit.
#define RP_INLINED __attribute__((always_inline))
#define RP_PORTABLE inline RP_INLINED
#endif

namespace rankproof::check {

struct Format {
  uint32_t width;   // bits of an element
  uint32_t digits;  // every magnitude below 2^digits is exact
  uint32_t bias;    // of the exponent; 0 for integers
  bool is_signed;

  RP_PORTABLE bool is_float() const { return bias != 0; }
};

// `dtype` must be an rp_dtype.
RP_PORTABLE Format format_of(int32_t dtype) {
#define RP_FORMAT(name, bytes, digits, bias, is_signed) {8 * bytes, digits, bias, is_signed},
  constexpr Format formats[] = {RP_DTYPES(RP_FORMAT)};
#undef RP_FORMAT
  return formats[dtype];
}

template <class To, class From>
RP_PORTABLE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

RP_PORTABLE uint64_t low_bits(uint32_t count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0}; }

RP_PORTABLE uint32_t floor_log2(uint64_t number) {
  uint32_t log = 0;
  while (number >>= 1) ++log;
  return log;
}

// Choices are made with masks of all ones or all zeros, which vector units compute without a branch.
template <class Word>
RP_PORTABLE Word all_if(bool condition) {
  return 0 - Word(condition);
}

template <class Word>
RP_PORTABLE Word negated_if(Word mask, Word number) {
  return (number ^ mask) - mask;
}

template <class Word>
RP_PORTABLE Word signed_shift(Word bits, uint32_t places) {
  return Word(std::make_signed_t<Word>(bits) >> places);
}

template <class Word>
RP_PORTABLE Word smaller_of(Word a, Word b) {
  return a < b ? a : b;
}

template <class Word>
RP_PORTABLE Word larger_of(Word a, Word b) {
  return a < b ? b : a;
}

constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio

// Both are bijections. The constants are those of SplitMix64 and of MurmurHash3's finaliser.
RP_PORTABLE uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

RP_PORTABLE uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

RP_PORTABLE uint64_t subkey(uint64_t key, uint64_t number) { return scramble(key + (number + 1) * kGolden); }

// What a storage type computes in: 32-bit lanes wherever they suffice, since vector units multiply those fastest.
template <class Storage, bool Float>
struct Element {
  using Bits = Storage;
  using Word = decltype(Storage{} + 0u);
  static constexpr bool is_float = Float;
  static constexpr uint32_t word_width = 8 * sizeof(Word);
  static constexpr Word sign_bit = Word{1} << (8 * sizeof(Bits) - 1);
};

// What with_element, and the conversions below it, have a branch for.
constexpr bool is_handled(int bytes, int digits, bool is_float) {
  if (!is_float) return bytes == 1 || bytes == 4 || bytes == 8;
  return bytes == 2 || (bytes == 4 && digits == 24) || (bytes == 8 && digits == 53);
}
#define RP_REQUIRE_HANDLED(name, bytes, digits, bias, is_signed) \
  static_assert(is_handled(bytes, digits, bias != 0), "the checker needs code for " #name);
RP_DTYPES(RP_REQUIRE_HANDLED)
#undef RP_REQUIRE_HANDLED

template <class Visitor>
RP_PORTABLE auto with_element(const Format& format, const Visitor& visit) {
  if (format.width == 8) return visit(Element<uint8_t, false>{});
  if (format.width == 16) return visit(Element<uint16_t, true>{});
  if (format.width == 32) {
    return format.is_float() ? visit(Element<uint32_t, true>{}) : visit(Element<uint32_t, false>{});
  }
  return format.is_float() ? visit(Element<uint64_t, true>{}) : visit(Element<uint64_t, false>{});
}

// The bits of magnitude * 2^exponent, which the format must hold exactly, as a normal number.
template <class E, class Word = typename E::Word>
RP_PORTABLE Word float_bits(const Format& format, Word magnitude, Word exponent) {
  if constexpr (sizeof(Word) == 8) {
    // In two halves, each set into the fraction of a double: before AVX-512, x86 converts no vectors of 64 bits.
    const double high = same_bits<double>(magnitude >> 32 | same_bits<Word>(0x1p84)) - (0x1p84 + 0x1p52);
    return same_bits<Word>(high + same_bits<double>(uint32_t(magnitude) | same_bits<Word>(0x1p52))) + (exponent << 52);
  } else if constexpr (sizeof(typename E::Bits) == 4) {
    return same_bits<Word>(float(int32_t(magnitude))) + (exponent << 23);
  } else {
    const Word bits = same_bits<Word>(float(int32_t(magnitude))) >> (24 - format.digits);
    return bits + ((exponent + format.bias - 127) << (format.digits - 1));
  }
}

// The bits of the value at `place` in ascending order, of 2^place_bits; higher bits of `place` are ignored.
// Floats are +-`smallest` and its successors.
template <class E, class Word = typename E::Word>
RP_PORTABLE Word nth_value(const Format& format, Word place, uint32_t place_bits, Word smallest) {
  const Word half = Word{1} << (place_bits - 1);
  if constexpr (!E::is_float) {
    return place ^ (format.is_signed ? half : 0);
  } else {
    const Word negative = all_if<Word>(!(place & half));
    return ((place & (half - 1)) ^ (negative & (E::sign_bit | (half - 1)))) + smallest;
  }
}

template <class Bits>
RP_PORTABLE double to_double(const Format& format, Bits bits) {
  if constexpr (sizeof(Bits) == 8) {
    return same_bits<double>(bits);
  } else if constexpr (sizeof(Bits) == 4) {
    return same_bits<float>(bits);
  } else {
    const uint32_t magnitude = bits & 0x7fffu, special = magnitude >> (format.digits - 1) == 2 * format.bias + 1;
    const uint32_t shifted = uint32_t(bits >> 15) << 31 | magnitude << (24 - format.digits) | special * 0x7f800000u;
    return same_bits<float>(shifted) * same_bits<float>((254 - format.bias) << 23);
  }
}

// Rounds to nearest, ties to even. The value must be in the format's normal range.
template <class Bits>
RP_PORTABLE Bits from_double(const Format& format, double value) {
  if constexpr (sizeof(Bits) == 8) {
    return same_bits<Bits>(value);
  } else if constexpr (sizeof(Bits) == 4) {
    return same_bits<Bits>(float(value));
  } else {
    const uint64_t bits = same_bits<uint64_t>(value), dropped = 53 - format.digits;
    const uint64_t magnitude = (bits & low_bits(63)) - (uint64_t{1023 - format.bias} << 52);
    return Bits(bits >> 63 << 15 | (magnitude + low_bits(dropped - 1) + (magnitude >> dropped & 1)) >> dropped);
  }
}

}  // namespace rankproof::check
#endif
