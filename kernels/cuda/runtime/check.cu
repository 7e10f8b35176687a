// The checker's fill, poison and verify for exact data in memory from rp_alloc. They return when they are done.
#include <cmath>

#include "exact.hpp"
#include "runtime/comm.hpp"
#include "runtime/launch.cuh"

namespace rankproof::gpu {
namespace {

using check::Recipe;

constexpr unsigned kChunkElements = 8192;  // a block's turn; it sets up the generator once for them
constexpr unsigned kMostBlocks = 1024;
static_assert(check::kBlockElements % kChunkElements == 0);

struct Tally {
  unsigned long long checked, wrong, first_bad, digest;
  unsigned long long worst_error;  // a double's bits, which order as the distances do, with NaN on top
};
static_assert(sizeof(Tally) <= Device::kScratchBytes);

// Calls `visit(position in the span, expected bits)` for this thread's share of a span that does not round.
template <class Visit>
__device__ inline void each_exact(const Recipe& recipe, const rp_span& span, const Visit& visit) {
  const uint64_t lead = span.first % kChunkElements, end = lead + span.count;
  for (uint64_t start = uint64_t{blockIdx.x} * kChunkElements; start < end; start += gridDim.x * kChunkElements) {
    const uint64_t index = span.first - lead + start;
    const check::Block block = check::make_block(recipe, span.source, index);
    const uint32_t offset = index % check::kBlockElements;
    const uint32_t first = start ? 0 : lead, last = end - start < kChunkElements ? end - start : kChunkElements;
    check::with_element(recipe.format, [&](auto element) {
      check::with_formula<decltype(element)>(recipe, span.source, [&](auto formula) {
#pragma unroll 1
        for (uint32_t i = first + threadIdx.x; i < last; i += kBlockThreads) {
          visit(start + i - lead, check::element_at<decltype(element)>(recipe, block, formula, offset + i));
        }
      });
    });
  }
}

// Calls `visit(position in the span, reference, zero bits of the element's width)` for a span that rounds.
template <class Visit>
__device__ inline void each_rounded(const Recipe& recipe, const rp_span& span, const Visit& visit) {
  for (uint64_t at = blockIdx.x * kBlockThreads + threadIdx.x; at < span.count; at += gridDim.x * kBlockThreads) {
    const double reference = check::exact_reference(recipe, span.first + at);
    check::with_element(recipe.format, [&](auto element) {
      if constexpr (decltype(element)::is_float) visit(at, reference, typename decltype(element)::Bits{});
    });
  }
}

__device__ inline bool rounds(const Recipe& recipe, const rp_span& span) {
  return recipe.rounds && span.source == RP_REDUCED;
}

RP_KERNEL write_span(const Recipe recipe, const rp_span span, void* buffer, uint64_t flipped_bits) {
  const auto store = [&](uint64_t at, auto bits) { static_cast<decltype(bits)*>(buffer)[at] = bits ^ flipped_bits; };
  if (!rounds(recipe, span)) return each_exact(recipe, span, store);
  each_rounded(recipe, span, [&](uint64_t at, double reference, auto zero) {
    store(at, check::from_double<decltype(zero)>(recipe.format, reference));
  });
}

RP_KERNEL verify_span(const Recipe recipe, const rp_span span, const void* buffer, Tally* total) {
  Tally own{};
  const auto count = [&](uint64_t at, bool right) {
    ++own.checked;
    if (!right && own.wrong++ == 0) own.first_bad = at;
  };
  if (rounds(recipe, span)) {
    each_rounded(recipe, span, [&](uint64_t at, double reference, auto zero) {
      const auto bits = static_cast<const decltype(zero)*>(buffer)[at];
      const double actual = check::to_double(recipe.format, bits);
      const auto error = check::same_bits<unsigned long long>(actual - reference) << 1 >> 1;
      count(at, recipe.bound.holds(actual, reference));
      own.digest += check::digest_term(span.first + at, 0, bits);
      if (error > own.worst_error) own.worst_error = error;
    });
  } else {
    each_exact(recipe, span, [&](uint64_t at, auto expected) {
      count(at, static_cast<const decltype(expected)*>(buffer)[at] == expected);
    });
  }
  if (own.checked) atomicAdd(&total->checked, own.checked);
  if (own.digest) atomicAdd(&total->digest, own.digest);
  if (own.worst_error) atomicMax(&total->worst_error, own.worst_error);
  if (own.wrong) {
    atomicAdd(&total->wrong, own.wrong);
    atomicMin(&total->first_bad, own.first_bad);
  }
}

// Checks the arguments, then calls `work(device, blocks, recipe)` unless the span is empty.
template <class Work>
int32_t process(const rp_data* data, const rp_span* span, const void* buffer, const Work& work) {
  return guarded([&] {
    if (!data || !span || !check::is_valid(*data, *span)) fail(RP_INVALID_ARGUMENT, "the data or the span is invalid");
    if (data->kind != RP_EXACT) fail(RP_UNSUPPORTED, "only exact data is made on the GPU");
    if (span->count == 0) return;
    const Recipe recipe = check::make_recipe(*data);
    const uint64_t element = recipe.format.width / 8;
    if (reinterpret_cast<uintptr_t>(buffer) % element || span->count > UINT64_MAX / element) {
      fail(RP_INVALID_ARGUMENT, "the buffer does not hold whole elements");
    }
    const Device& device = Buffer::holding(buffer, span->count * element).device();
    device.use();
    work(device, blocks_for(span->count, kChunkElements, kMostBlocks), recipe);
  });
}

int32_t write(const rp_data* data, const rp_span* span, void* buffer, uint64_t flipped_bits) {
  return process(data, span, buffer, [&](const Device& device, unsigned blocks, const Recipe& recipe) {
    launch(device, write_span, blocks, recipe, *span, buffer, flipped_bits);
    device.wait();
  });
}

rp_verdict verify(const Device& device, unsigned blocks, const Recipe& recipe, const rp_span& span, const void* data) {
  Tally tally{0, 0, UINT64_MAX, 0, 0};
  device.copy(device.scratch(), &tally, sizeof tally, cudaMemcpyHostToDevice);
  launch(device, verify_span, blocks, recipe, span, data, static_cast<Tally*>(device.scratch()));
  device.copy(&tally, device.scratch(), sizeof tally, cudaMemcpyDeviceToHost);
  // The device is under test too, and a kernel that did nothing would find nothing wrong.
  if (tally.checked != span.count) fail(RP_SYSTEM_ERROR, "the GPU checked ", tally.checked, " of ", span.count);
  const double worst = check::same_bits<double>(tally.worst_error);
  return {tally.wrong, tally.wrong ? tally.first_bad : 0, tally.digest, std::isnan(worst) ? INFINITY : worst};
}

}  // namespace

void load_check_kernels() {
  load_kernel(write_span);
  load_kernel(verify_span);
}

}  // namespace rankproof::gpu

int32_t rp_check_abi_version() { return RP_ABI_VERSION; }

int32_t rp_check_fill(const rp_data* data, const rp_span* span, void* buffer) {
  return rankproof::gpu::write(data, span, buffer, 0);
}

int32_t rp_check_poison(const rp_data* data, const rp_span* span, void* buffer) {
  return rankproof::gpu::write(data, span, buffer, UINT64_MAX);
}

int32_t rp_check_verify(const rp_data* data, const rp_span* span, const void* buffer, rp_verdict* verdict) {
  using namespace rankproof::gpu;
  if (!verdict) return RP_INVALID_ARGUMENT;
  *verdict = {};
  return process(data, span, buffer, [&](const Device& device, unsigned blocks, const Recipe& recipe) {
    *verdict = verify(device, blocks, recipe, *span, buffer);
  });
}
