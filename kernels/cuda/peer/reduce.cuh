// Reducing one range of every rank's window.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "peer/copy.cuh"

namespace rankproof::gpu {

// 16-bit floats are accumulated as float, and rounded once.
template <class T>
__device__ inline T widen(T value) {
  return value;
}
__device__ inline float widen(__half value) { return __half2float(value); }
__device__ inline float widen(__nv_bfloat16 value) { return __bfloat162float(value); }

template <class T, class Wide>
__device__ inline T narrow(Wide value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half_rn(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16_rn(value);
  } else {
    return value;
  }
}

// Integers are added and multiplied unsigned, where overflow wraps.
template <class Wide>
using Wrapping =
    std::conditional_t<std::is_integral_v<Wide>, std::conditional_t<sizeof(Wide) == 8, uint64_t, uint32_t>, Wide>;

template <class T, int Count>
struct Lanes {
  T lane[Count];
};

// The op is chosen as the kernel runs: a branch that all threads take costs nothing beside a load, and there are five
// times fewer kernels to compile. A NaN wins a min or a max.
template <class Wide, class T, int Count>
__device__ inline void combine(int op, Wide (&total)[Count], const Lanes<T, Count>& next) {
  const auto each = [&](auto apply) {
#pragma unroll
    for (int i = 0; i < Count; ++i) total[i] = apply(total[i], widen(next.lane[i]));
  };
  static_assert(RP_OP_COUNT == RP_AVG + 1, "each op needs a branch");
  if (op == RP_SUM || op == RP_AVG) {
    each([](Wide a, Wide b) { return Wide(Wrapping<Wide>(a) + Wrapping<Wide>(b)); });
  } else if (op == RP_PROD) {
    each([](Wide a, Wide b) { return Wide(Wrapping<Wide>(a) * Wrapping<Wide>(b)); });
  } else if (op == RP_MIN) {
    each([](Wide a, Wide b) { return b < a || b != b ? b : a; });
  } else {
    each([](Wide a, Wide b) { return b > a || b != b ? b : a; });
  }
}

struct Reduction {
  uint64_t from;  // offsets in the windows
  uint64_t to;
  uint64_t bytes;
  int op;
  bool to_all;  // or to this rank alone
};

// One aligned `Unit`, a pack or an element. A single thread reads it from every rank, in rank order, and then writes
// every copy of the result: so all ranks get the same bits, and the output may lie on the input.
template <class T, class Unit>
__device__ inline void reduce_unit(const Team& team, const Reduction& job, uint64_t at) {
  constexpr int kCount = sizeof(Unit) / sizeof(T);
  using Wide = decltype(widen(T()));
  const auto load = [&](int rank) {
    const Unit unit = *reinterpret_cast<const Unit*>(team.windows[rank] + job.from + at);
    Lanes<T, kCount> lanes;
    memcpy(static_cast<void*>(&lanes), &unit, sizeof unit);
    return lanes;
  };

  Lanes<T, kCount> lanes = load(0);
  Wide total[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) total[i] = widen(lanes.lane[i]);
#pragma unroll 1
  for (int rank = 1; rank < team.size; ++rank) combine(job.op, total, load(rank));
  if (job.op == RP_AVG) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) total[i] /= Wide(team.size);
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) lanes.lane[i] = narrow<T>(total[i]);

  Unit unit;
  memcpy(static_cast<void*>(&unit), &lanes, sizeof unit);
  const Ranks targets{team.rank, job.to_all ? team.size : 1};
#pragma unroll 1
  for (int index = 0; index < targets.count; ++index) {
    char* to = team.windows[targets.at(team, index)] + job.to + at;
    if ((job.to + at) % sizeof(Unit) == 0) {
      *reinterpret_cast<Unit*>(to) = unit;
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) reinterpret_cast<T*>(to)[i] = lanes.lane[i];
    }
  }
}

template <class T>
__device__ inline void reduce_range(const Team& team, const Reduction& job) {
  const Split split(job.from, job.bytes);
  const uint64_t stride = uint64_t{gridDim.x} * kBlockThreads;
  for (uint64_t pack = blockIdx.x * kBlockThreads + threadIdx.x; pack < split.packs; pack += stride) {
    reduce_unit<T, uint4>(team, job, split.head + pack * kPackBytes);
  }
  if (blockIdx.x != 0) return;
  for (unsigned edge = threadIdx.x * sizeof(T); edge < split.edges; edge += kBlockThreads * sizeof(T)) {
    reduce_unit<T, T>(team, job, split.edge_offset(edge));
  }
}

}  // namespace rankproof::gpu
