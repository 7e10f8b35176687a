// Vectors that the formulas take as if they were numbers.
#pragma once

#include "scalars.hpp"

namespace rankproof::check {
namespace {

template <class Scalar>
struct VectorOf {
  typedef Scalar Type __attribute__((vector_size(VECTOR_BYTES)));
};

template <class Scalar>
using Vector = typename VectorOf<Scalar>::Type;

template <class Bits>
struct Lanes {
  Vector<Bits> bits;

  Lanes() = default;
  RP_PORTABLE Lanes(const Vector<Bits>& vector) : bits(vector) {}
  RP_PORTABLE Lanes(uint64_t each) : bits(Vector<Bits>{} + Bits(each)) {}

#define RP_OPERATOR(sign) \
  friend RP_PORTABLE Lanes operator sign(const Lanes& a, const Lanes& b) { return a.bits sign b.bits; }
  RP_OPERATOR(+)
  RP_OPERATOR(-)
  RP_OPERATOR(&)
  RP_OPERATOR(|)
  RP_OPERATOR(^)
#undef RP_OPERATOR

  RP_PORTABLE Lanes operator~() const { return ~bits; }

  // x86 neither multiplies nor shifts bytes, and compilers widen them at a high cost.
  friend RP_PORTABLE Lanes operator*(const Lanes& a, const Lanes& b) {
    if constexpr (sizeof(Bits) > 1) return a.bits * b.bits;
    const auto x = Vector<uint16_t>(a.bits), y = Vector<uint16_t>(b.bits);
    return Vector<Bits>((x * y & 0xff) | (x & 0xff00) * (y >> 8));
  }

  RP_PORTABLE Lanes operator>>(uint64_t places) const {
    if constexpr (sizeof(Bits) > 1) return bits >> int(places);
    return Lanes(Vector<Bits>(Vector<uint16_t>(bits) >> int(places))) & 0xff >> places;
  }

  RP_PORTABLE Lanes operator<<(uint64_t places) const {
    if constexpr (sizeof(Bits) > 1) return bits << int(places);
    return Lanes(Vector<Bits>(Vector<uint16_t>(bits) << int(places))) & 0xff << places;
  }

  friend RP_PORTABLE Lanes least(const Lanes& a, const Lanes& b) {
    const Vector<Bits> x = a.bits, y = b.bits;
    return x < y ? x : y;
  }

  friend RP_PORTABLE Lanes at_most(const Lanes& a, const Lanes& b) { return Vector<Bits>(a.bits <= b.bits); }

  friend RP_PORTABLE Lanes as_float(const Lanes& numbers, uint64_t digits, uint64_t bias) {
    if constexpr (sizeof(Bits) == 8) {
      return Vector<Bits>(__builtin_convertvector(Vector<int64_t>(numbers.bits), Vector<double>));
    } else if constexpr (sizeof(Bits) == 4) {
      return Vector<Bits>(__builtin_convertvector(Vector<int32_t>(numbers.bits), Vector<float>));
    } else {  // as floats, one part of each 32 bits at a time
      constexpr uint32_t width = 8 * sizeof(Bits), ones = (1u << width) - 1;
      Vector<uint32_t> joined{};
#pragma GCC unroll 4
      for (uint32_t at = 0; at < 32; at += width) {
        const auto part = Vector<int32_t>(Vector<uint32_t>(numbers.bits) >> at & ones);
        joined |= (Vector<uint32_t>(__builtin_convertvector(part, Vector<float>)) >> int(24 - digits) & ones) << at;
      }
      return Lanes(Vector<Bits>(joined)) + ((bias - 127) << (digits - 1));
    }
  }
};

}  // namespace
}  // namespace rankproof::check
