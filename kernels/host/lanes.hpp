// Vectors of each dtype, for vector_unit.cpp alone. All of it has internal linkage, so that the linker cannot give
// one vector unit's instructions to another.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace rankproof {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class Element, int Lanes>
struct VectorOf {
  typedef Element type __attribute__((vector_size(sizeof(Element) * Lanes)));
};
template <class Element, int Lanes>
using Vector = typename VectorOf<Element, Lanes>::type;

template <class V>
V load(const std::byte* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
void store(std::byte* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// `to` is aligned to the vector. finish_streaming() must follow before a peer is told of the data.
template <class V>
void store_streaming(std::byte* to, V value) {
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64) return _mm512_stream_si512(reinterpret_cast<__m512i*>(to), __m512i(value));
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32) return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), __m256i(value));
#endif
#if defined(__SSE2__)
  if constexpr (sizeof(V) == 16) return _mm_stream_si128(reinterpret_cast<__m128i*>(to), __m128i(value));
#endif
  store(to, value);
}

inline void finish_streaming() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
}

// A format says how elements are stored, and how they widen to the type that they are combined in.
template <class Element>
struct Plain {
  using Stored = Element;
  using Wide = Element;
  template <int Lanes>
  static Vector<Wide, Lanes> widen(Vector<Stored, Lanes> value) {
    return value;
  }
  template <int Lanes>
  static Vector<Stored, Lanes> narrow(Vector<Wide, Lanes> value) {
    return value;
  }
};

struct BFloat16 {
  using Stored = uint16_t;
  using Wide = float;
  template <int Lanes>
  static Vector<float, Lanes> widen(Vector<uint16_t, Lanes> value) {
    return Vector<float, Lanes>(__builtin_convertvector(value, Vector<uint32_t, Lanes>) << 16);
  }
  // To nearest even. The only NaN that gets here is the default one, which this leaves a NaN.
  template <int Lanes>
  static Vector<uint16_t, Lanes> narrow(Vector<float, Lanes> value) {
    const auto bits = Vector<uint32_t, Lanes>(value);
    return __builtin_convertvector((bits + 0x7fff + (bits >> 16 & 1)) >> 16, Vector<uint16_t, Lanes>);
  }
};

struct Float16 {
  using Stored = uint16_t;
  using Wide = float;
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  template <int Lanes>
  static Vector<float, Lanes> widen(Vector<uint16_t, Lanes> value) {
    using Bits = Vector<uint32_t, Lanes>;
    using Floats = Vector<float, Lanes>;
#if defined(__AVX512F__)
    if constexpr (Lanes == 16) return _mm512_maskz_cvtph_ps(0xffff, __m256i(value));
#elif defined(__F16C__)
    if constexpr (Lanes == 8) return _mm256_cvtph_ps(__m128i(value));
#endif
    const Bits half = __builtin_convertvector(value, Bits), magnitude = half & 0x7fff;
    const Bits normal = (magnitude << 13) + kRebias;
    const Bits subnormal = Bits(Floats(normal + (1 << 23)) - 0x1p-14f);
    const Bits wide = magnitude >= 0x7c00 ? normal + kRebias : magnitude < 0x400 ? subnormal : normal;
    return Floats(wide | (half & 0x8000) << 16);
  }

  template <int Lanes>
  static Vector<uint16_t, Lanes> narrow(Vector<float, Lanes> value) {
    using Bits = Vector<uint32_t, Lanes>;
    using Halves = Vector<uint16_t, Lanes>;
#if defined(__AVX512F__)
    if constexpr (Lanes == 16) return Halves(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__F16C__)
    if constexpr (Lanes == 8) return Halves(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#endif
    constexpr uint32_t kInfinity = 0x7f800000, kTwoTo16 = 0x47800000, kTwoToMinus14 = 0x38800000, kHalf = 0x3f000000;
    const Bits magnitude = Bits(value) & 0x7fffffff;
    const Bits normal = (magnitude - kRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // Floats next to 0.5 are spaced as float16's subnormals are, so the addition does the rounding.
    const Bits subnormal = Bits(Vector<float, Lanes>(magnitude) + 0.5f) - kHalf;
    const Bits beyond = magnitude > kInfinity ? Bits{} + 0x7e00 : Bits{} + 0x7c00;
    const Bits half = magnitude >= kTwoTo16 ? beyond : magnitude < kTwoToMinus14 ? subnormal : normal;
    return __builtin_convertvector(half | (Bits(value) >> 16 & 0x8000), Halves);
  }
};

}  // namespace
}  // namespace rankproof
