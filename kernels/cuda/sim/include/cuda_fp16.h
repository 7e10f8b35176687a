// The model's 16-bit floats, by their definition rather than by the checker's bit arithmetic.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace cuda_model {

template <int FractionBits>
struct Float16 {
  static constexpr int kOne = 1 << FractionBits, kInfinity = 0x8000 - kOne;
  static constexpr int kLeastExponent = 2 - (1 << (14 - FractionBits));

  uint16_t bits;

  float widen() const {
    const int magnitude = bits & 0x7fff, steps = std::max(magnitude / kOne - 1, 0);
    float value = std::ldexp(float(magnitude - steps * kOne), kLeastExponent + steps - FractionBits);
    if (magnitude >= kInfinity) value = magnitude == kInfinity ? INFINITY : NAN;
    return bits >> 15 ? -value : value;
  }

  // To nearest, ties to even. A significand that rounds up to 2 carries into the exponent.
  static Float16 narrow(float value) {
    int magnitude = kInfinity + std::isnan(value);
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), kLeastExponent);
      const int significand = std::lrint(std::ldexp(std::fabs(value), FractionBits - exponent));
      magnitude = std::min((exponent - kLeastExponent) * kOne + significand, kInfinity);
    }
    return {uint16_t(std::signbit(value) << 15 | magnitude)};
  }
};

}  // namespace cuda_model

using __half = cuda_model::Float16<10>;
inline float __half2float(__half value) { return value.widen(); }
inline __half __float2half_rn(float value) { return __half::narrow(value); }
