// The checker's functions for memory from rp_alloc, and for spans that have a closed form. They return when they are
// done.
#include <cmath>
#include <vector>

#include "runtime/comm.hpp"
#include "runtime/launch.cuh"
#include "terms.hpp"

namespace rankproof::gpu {
namespace {

constexpr unsigned kChunkElements = 8192;  // a block's turn
constexpr unsigned kMostBlocks = 1024;

struct Tally {
  unsigned long long checked, wrong, first_bad, digest;
  unsigned long long worst_error;  // a double's bits, which order as the distances do, with NaN on top
};
static_assert(sizeof(Tally) <= Device::kScratchBytes);

// The elements of a span that come from one term: those whose turn, counted from that of element 0, is below `chosen`.
struct Job {
  check::Term term;
  uint64_t first, count;
  uint32_t first_turn, chosen;
  bool divides, rounds;  // the term gives the sum of an average
};

// Calls `visit(position in the span, expected bits, reference)` for this thread's share of the job. The reference
// counts only where the span rounds.
template <class Visit>
__device__ inline void each_expected(const Job& job, const Visit& visit) {
  const check::Formulas<uint64_t> recipe{job.term.recipe};
  const uint32_t turns = recipe.turns;
  for (uint64_t start = uint64_t{blockIdx.x} * kChunkElements; start < job.count; start += gridDim.x * kChunkElements) {
    const uint32_t turn = (start + job.first_turn) % turns, count = check::least(kChunkElements, job.count - start);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < count; i += kBlockThreads) {
      if (turns > 1 && (turn + i) % turns >= job.chosen) continue;
      uint64_t made = recipe.noise_at(job.term.key, job.term.stream, job.first + start + i);
      check::with_bits(recipe, [&](auto zero) {
        using Bits = decltype(zero);
        check::with_formula<uint64_t, Bits>(job.term, [&](const auto& formula) { made = formula(made); });
        Bits bits = made;
        double reference = 0;
        if (job.rounds) {
          reference = check::Format(recipe).decode(bits) / uint32_t(recipe.ranks);
          bits = check::Format(recipe).encode<Bits>(reference);
        } else if (job.divides) {
          bits = check::integer_average(bits, recipe.is_signed, recipe.ranks);
        }
        visit(start + i, bits, reference);
      });
    }
  }
}

RP_KERNEL write_span(const Job job, void* buffer, uint64_t flipped_bits) {
  const auto store = [&](uint64_t at, auto bits, double) {
    static_cast<decltype(bits)*>(buffer)[at] = bits ^ flipped_bits;
  };
  each_expected(job, store);
}

RP_KERNEL verify_span(const Job job, const void* buffer, Tally* total) {
  const rp_recipe& recipe = job.term.recipe;
  Tally own{0, 0, UINT64_MAX, 0, 0};
  const auto judge = [&](uint64_t at, auto expected, double reference) {
    const auto bits = static_cast<const decltype(expected)*>(buffer)[at];
    bool right = bits == expected;
    if (job.rounds) {
      const double actual = check::Format(recipe).decode(bits);
      const auto error = check::same_bits<unsigned long long>(actual - reference) << 1 >> 1;
      right = check::Bound{recipe.low, recipe.high}.holds(actual, reference);
      own.digest += check::digest_term(job.first + at, bits);
      if (error > own.worst_error) own.worst_error = error;
    }
    ++own.checked;
    if (!right) ++own.wrong, own.first_bad = check::least(own.first_bad, at);
  };
  each_expected(job, judge);
  if (own.checked) atomicAdd(&total->checked, own.checked);
  if (own.digest) atomicAdd(&total->digest, own.digest);
  if (own.worst_error) atomicMax(&total->worst_error, own.worst_error);
  if (own.wrong) {
    atomicAdd(&total->wrong, own.wrong);
    atomicMin(&total->first_bad, own.first_bad);
  }
}

const Device& device_holding(const void* buffer, uint64_t bytes) {
  const Device& device = Buffer::holding(buffer, bytes).device();
  device.use();
  return device;
}

// Checks the arguments, then calls `work(device, blocks, jobs)` unless the span is empty.
template <class Work>
int32_t process(const rp_data* data, const rp_span* span, const void* buffer, const Work& work) {
  return guarded([&] {
    if (!check::is_valid(data, span)) fail(RP_INVALID_ARGUMENT, "the data or the span is invalid");
    const rp_recipe& recipe = *data->recipe;
    if (!check::has_closed_form(recipe, *span) || recipe.itemsize * 8 != recipe.width) {
      fail(RP_UNSUPPORTED, "the GPU makes only single scalars that have a closed form");
    }
    if (span->count == 0) return;
    if (reinterpret_cast<uintptr_t>(buffer) % recipe.itemsize) {
      fail(RP_INVALID_ARGUMENT, "the buffer does not hold whole elements");
    }
    const bool divides = span->reduced && recipe.join == RP_JOIN_AVG && !recipe.bias;
    const check::Choice choice = check::choice_of(*data, *span);
    std::vector<Job> jobs;
    const auto add = [&](const check::Term& term, uint64_t first_turn, uint64_t turns) {
      const uint32_t turn = (span->first + choice.turn_of_zero + recipe.turns - first_turn) % recipe.turns;
      if (turns)
        jobs.push_back({term, span->first, span->count, turn, uint32_t(turns), divides, check::rounds(recipe, *span)});
    };
    add(choice.within, choice.first_turn, choice.end_turn - choice.first_turn);
    add(choice.without, choice.end_turn, recipe.turns - (choice.end_turn - choice.first_turn));
    work(device_holding(buffer, span->count * recipe.itemsize), blocks_for(span->count, kChunkElements, kMostBlocks),
         jobs);
  });
}

int32_t write(const rp_data* data, const rp_span* span, void* buffer, uint64_t flipped_bits) {
  return process(data, span, buffer, [&](const Device& device, unsigned blocks, const std::vector<Job>& jobs) {
    for (const Job& job : jobs) launch(device, write_span, blocks, job, buffer, flipped_bits);
    device.wait();
  });
}

rp_verdict verify(const Device& device, unsigned blocks, const std::vector<Job>& jobs, const void* data) {
  Tally tally{0, 0, UINT64_MAX, 0, 0};
  device.copy(device.scratch(), &tally, sizeof tally, cudaMemcpyHostToDevice);
  for (const Job& job : jobs) launch(device, verify_span, blocks, job, data, static_cast<Tally*>(device.scratch()));
  device.copy(&tally, device.scratch(), sizeof tally, cudaMemcpyDeviceToHost);
  // The device is under test too, and a kernel that did nothing would find nothing wrong.
  if (tally.checked != jobs[0].count) fail(RP_SYSTEM_ERROR, "the GPU checked ", tally.checked, " of ", jobs[0].count);
  const double worst = check::same_bits<double>(tally.worst_error);
  return {tally.wrong, tally.wrong ? tally.first_bad : 0, tally.digest, std::isnan(worst) ? INFINITY : worst, 0};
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
  return process(data, span, buffer, [&](const Device& device, unsigned blocks, const std::vector<Job>& jobs) {
    *verdict = verify(device, blocks, jobs, buffer);
  });
}

int32_t rp_check_read(void* to, const void* buffer, uint64_t bytes) {
  using namespace rankproof;
  return guarded([&] { gpu::device_holding(buffer, bytes).copy(to, buffer, bytes, cudaMemcpyDeviceToHost); });
}

int32_t rp_check_write(void* buffer, const void* from, uint64_t bytes) {
  using namespace rankproof;
  return guarded([&] { gpu::device_holding(buffer, bytes).copy(buffer, from, bytes, cudaMemcpyHostToDevice); });
}
