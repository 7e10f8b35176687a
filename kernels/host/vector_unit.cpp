// Compiled once for each vector unit, which VECTOR_UNIT names.
#include "vector_unit.hpp"

#include <type_traits>

#include "lanes.hpp"
#include "rankproof/types.h"

namespace rankproof {
namespace {

constexpr int kUnroll = 4;

template <uint64_t Bytes, bool ForWriting = false>
[[gnu::always_inline]] inline void prefetch(const std::byte* from) {
#pragma GCC unroll 4
  for (uint64_t line = 0; line < Bytes; line += kLine) __builtin_prefetch(from + line, ForWriting);
}

// Comes before the inputs' prefetch, so that a line which is both is fetched only once.
template <uint64_t Bytes>
[[gnu::always_inline]] inline void prefetch_outputs(Outputs outputs, uint64_t at) {
  for (int output = 0; output < outputs.prefetched; ++output) prefetch<Bytes, true>(outputs.to[output] + at);
}

template <class Wide, int Op, int Lanes>
Vector<Wide, Lanes> combine(Vector<Wide, Lanes> a, Vector<Wide, Lanes> b) {
  static_assert(Op <= RP_AVG, "each op needs a branch");
  using V = Vector<Wide, Lanes>;
  if constexpr (Op == RP_MIN || Op == RP_MAX) {
    const V best = Op == RP_MIN ? (b < a ? b : a) : (b > a ? b : a);
    return b != b ? b : best;  // a NaN on either side wins
  } else if constexpr (std::is_integral_v<Wide>) {
    using Wrapping = Vector<std::make_unsigned_t<Wide>, Lanes>;
    return V(Op == RP_PROD ? Wrapping(a) * Wrapping(b) : Wrapping(a) + Wrapping(b));
  } else {
    return Op == RP_PROD ? a * b : a + b;
  }
}

// No vector unit divides integers; one copy of this loop keeps the build short.
template <class Wide, int Lanes>
[[gnu::noinline]] Vector<Wide, Lanes> divide_lanes(Vector<Wide, Lanes> value, int divisor) {
  for (int lane = 0; lane < Lanes; ++lane) value[lane] /= divisor;
  return value;
}

template <class Wide, int Op, int Lanes>
Vector<Wide, Lanes> conclude(Vector<Wide, Lanes> value, int inputs) {
  if constexpr (std::is_integral_v<Wide>) {
    return Op == RP_AVG ? divide_lanes<Wide, Lanes>(value, inputs) : value;
  } else {
    if (Op == RP_AVG) value /= Wide(inputs);
    // Which of two NaNs survives depends on the instruction, and all ranks must get the same bits.
    return value != value ? Vector<Wide, Lanes>{} + Wide(__builtin_nan("")) : value;
  }
}

template <class V, int Count>
[[gnu::always_inline]] inline void write(const V (&values)[Count], Outputs outputs, uint64_t at) {
  for (int output = 0; output < outputs.count; ++output) {
    std::byte* to = outputs.to[output] + at;
    if (Count > 1 && outputs.stream && output >= outputs.prefetched) {
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) store_streaming(to + i * sizeof(V), values[i]);
    } else {
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) store(to + i * sizeof(V), values[i]);
    }
  }
}

// Reduces blocks of Count vectors from `at` for as long as they fit before `end`, and returns where it stopped.
template <class Format, int Op, int Lanes, int Count>
uint64_t reduce_blocks(Inputs inputs, Outputs outputs, uint64_t at, uint64_t end) {
  using Wide = typename Format::Wide;
  using Stored = Vector<typename Format::Stored, Lanes>;
  constexpr uint64_t kBytes = Count * sizeof(Stored);
  for (; at + kBytes <= end; at += kBytes) {
    // Never past the end: those lines are a peer's to write.
    if (Count > 1 && at + inputs.ahead + kBytes <= end + inputs.beyond) {
      prefetch_outputs<kBytes>(outputs, at + inputs.ahead);
      for (int input = 0; input < inputs.count; ++input) {
        if (input != inputs.own) prefetch<kBytes>(inputs.from[input] + at + inputs.ahead);
      }
    }
    const auto read = [&](int input, int i) {
      return Format::template widen<Lanes>(load<Stored>(inputs.from[input] + at + i * sizeof(Stored)));
    };
    Vector<Wide, Lanes> partial[Count];
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) partial[i] = read(0, i);
    for (int input = 1; input < inputs.count; ++input) {
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) partial[i] = combine<Wide, Op, Lanes>(partial[i], read(input, i));
    }
    Stored results[Count];
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) {
      results[i] = Format::template narrow<Lanes>(conclude<Wide, Op, Lanes>(partial[i], inputs.count));
    }
    write(results, outputs, at);
  }
  return at;
}

// The bytes before the streamed outputs' first whole cache line. If they are not aligned alike, none can stream.
uint64_t align(Outputs& outputs, uint64_t bytes) {
  const auto lead_of = [&](int output) { return -reinterpret_cast<uintptr_t>(outputs.to[output]) % kLine; };
  const uint64_t lead = lead_of(outputs.count - 1);
  for (int output = outputs.prefetched; output < outputs.count; ++output) outputs.stream &= lead_of(output) == lead;
  return !outputs.stream ? 0 : lead < bytes ? lead : bytes;
}

template <class Format, int Op>
void reduce(const Inputs& inputs, Outputs outputs, uint64_t bytes) {
  constexpr int kLanes = kVectorBytes / sizeof(typename Format::Wide);
  constexpr uint64_t kBlockBytes = kUnroll * kLanes * sizeof(typename Format::Stored);
  uint64_t at = outputs.stream ? align(outputs, bytes) : 0;
  if (at) reduce_blocks<Format, Op, 1, 1>(inputs, outputs, 0, at);
  if (bytes >= kBlockBytes) at = reduce_blocks<Format, Op, kLanes, kUnroll>(inputs, outputs, at, bytes);
  if (at < bytes) at = reduce_blocks<Format, Op, kLanes, 1>(inputs, outputs, at, bytes);
  if (at < bytes) reduce_blocks<Format, Op, 1, 1>(inputs, outputs, at, bytes);
  if (outputs.stream) finish_streaming();
}

void copy(const std::byte* from, Outputs outputs, uint64_t bytes) {
  using Block = Vector<uint64_t, kVectorBytes / 8>;
  const auto copy_edge = [&](uint64_t at, uint64_t end) {
    for (int output = 0; at < end && output < outputs.count; ++output) {
      __builtin_memcpy(outputs.to[output] + at, from + at, end - at);
    }
  };
  const uint64_t ahead = outputs.prefetched ? kPrefetchBothAhead : kPrefetchAhead;
  uint64_t at = align(outputs, bytes);
  copy_edge(0, at);
  for (; at + kUnroll * sizeof(Block) <= bytes; at += kUnroll * sizeof(Block)) {
    Block values[kUnroll];
    if (at + ahead + sizeof values <= bytes) {
      prefetch_outputs<sizeof values>(outputs, at + ahead);
      prefetch<sizeof values>(from + at + ahead);
    }
#pragma GCC unroll 4
    for (int i = 0; i < kUnroll; ++i) values[i] = load<Block>(from + at + i * sizeof(Block));
    write(values, outputs, at);
  }
  copy_edge(at, bytes);
  if (outputs.stream) finish_streaming();
}

#define REDUCE_BY(op) reduce<Format, op>,
template <class Format>
constexpr Reduce kByOp[] = {RP_OPS(REDUCE_BY)};

constexpr const Reduce* kByDtype[] = {kByOp<Plain<int8_t>>,  kByOp<Plain<uint8_t>>, kByOp<Plain<int32_t>>,
                                      kByOp<Plain<int64_t>>, kByOp<Float16>,        kByOp<BFloat16>,
                                      kByOp<Plain<float>>,   kByOp<Plain<double>>};
static_assert(std::extent_v<decltype(kByDtype)> == RP_DTYPE_COUNT, "each dtype needs a format from lanes.hpp");

Reduce reduction(int dtype, int op) { return kByDtype[dtype][op]; }

}  // namespace

#define QUOTE(name) #name
#define NAME_OF(name) QUOTE(name)
const VectorUnit vector_units::VECTOR_UNIT = {NAME_OF(VECTOR_UNIT), copy, reduction};

}  // namespace rankproof
