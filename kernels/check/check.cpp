// The C interface: splits a span into tiles, shares them between threads, and writes or judges each.
#include <algorithm>
#include <bitset>
#include <cmath>
#include <functional>
#include <future>
#include <vector>

#include "exact.hpp"
#include "tile.hpp"

namespace rankproof::check {
namespace {

// Starting a thread costs about as much as a tenth of this much exact data.
constexpr uint64_t kElementsPerThread = 1 << 19;
constexpr uint64_t kRandomDrawCost = 2;

const Generator& generator_of(const rp_data& data) { return data.kind == RP_EXACT ? kExact : kRandom; }

void merge(rp_verdict& total, const rp_verdict& later) {
  if (!total.wrong) total.first_bad = later.first_bad;
  total.wrong += later.wrong;
  total.digest += later.digest;
  total.worst_error = std::max(total.worst_error, later.worst_error);
}

uint64_t threads_for(const rp_data& data, const rp_span& span) {
  const uint64_t cost = data.kind == RP_EXACT ? 1 : kRandomDrawCost * (span.source == RP_REDUCED ? data.ranks : 1);
  const uint64_t worthwhile = span.count / std::max<uint64_t>(kElementsPerThread / cost, kTileElements);
  return std::clamp<uint64_t>(worthwhile, 1, std::max(data.threads, 1));
}

// Merges what `work(tile, position in the span)` finds in each tile.
template <class Work>
rp_verdict over_tiles(const rp_data& data, const rp_span& span, uintptr_t address, const Work& work) {
  const uint64_t itemsize = rp_dtype_bytes(data.dtype);
  const uint64_t threads = threads_for(data, span), part_size = span.count / threads;
  const auto run_part = [&](uint64_t part) {
    rp_verdict total{};
    const uint64_t end = part + 1 == threads ? span.count : (part + 1) * part_size;
    for (uint64_t position = part * part_size; position < end;) {
      const uint64_t first = span.first + position;
      const uint32_t count = uint32_t(std::min(end - position, kTileElements - first % kTileElements));
      merge(total, work(Tile{span.source, first, count, address + position * itemsize}, position));
      position += count;
    }
    return total;
  };
  std::vector<std::future<rp_verdict>> others;
  // With both policies, a part for which no thread can be started runs here.
  for (uint64_t part = 1; part < threads; ++part) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, std::function(run_part), part));
  }
  rp_verdict total = run_part(0);
  for (auto& other : others) merge(total, other.get());
  return total;
}

template <class Bits>
void write_tile(const Generator& generator, const Recipe& recipe, const Tile& tile, bool complement, Bits* out) {
  if (!recipe.rounds || tile.source != RP_REDUCED) {
    generator.values(recipe, tile, out);
  } else if constexpr (sizeof(Bits) > 1) {
    alignas(64) double reference[kTileElements];
    generator.reference(recipe, tile, reference);
    vectorised([&reference, out, format = recipe.format, count = tile.count] {
      for (uint32_t i = 0; i < count; ++i) out[i] = from_double<Bits>(format, reference[i]);
    });
  }
  if (complement)
    vectorised([out, count = tile.count] { std::transform(out, out + count, out, std::bit_not<Bits>()); });
}

template <class Bits>
rp_verdict compare_bits(const Generator& generator, const Recipe& recipe, const Tile& tile, const Bits* actual) {
  if (generator.equals && generator.equals(recipe, tile)) return {};
  alignas(64) Bits expected[kTileElements];
  generator.values(recipe, tile, expected);
  rp_verdict verdict{};
  if (memcmp(actual, expected, tile.count * sizeof(Bits)) == 0) return verdict;
  for (uint32_t i = tile.count; i-- > 0;) {
    if (actual[i] != expected[i]) {
      ++verdict.wrong;
      verdict.first_bad = i;
    }
  }
  return verdict;
}

template <class Bits>
rp_verdict compare_within_bound(const Generator& generator, const Recipe& recipe, const Tile& tile,
                                const Bits* actual) {
  alignas(64) double reference[kTileElements];
  generator.reference(recipe, tile, reference);
  rp_verdict verdict{};
  vectorised([&] {
    uint64_t right = 0, digest = 0;
    int64_t worst = 0;  // as bits: they order as the distances do, with NaN on top
    for (uint32_t i = 0; i < tile.count; ++i) {
      const double value = to_double(recipe.format, actual[i]);
      right += recipe.bound.holds(value, reference[i]);
      digest += digest_term(tile.first, i, actual[i]);
      worst = std::max(worst, same_bits<int64_t>(std::fabs(value - reference[i])));
    }
    const double worst_error = same_bits<double>(worst);
    verdict = {tile.count - right, 0, digest, std::isnan(worst_error) ? INFINITY : worst_error};
  });
  if (verdict.wrong) {
    uint64_t& i = verdict.first_bad;
    while (i + 1 < tile.count && recipe.bound.holds(to_double(recipe.format, actual[i]), reference[i])) ++i;
  }
  return verdict;
}

// Checks the arguments, then calls `work(generator, recipe, tile, the tile's elements)` for each tile.
template <class Work>
int32_t process(const rp_data* data, const rp_span* span, const void* buffer, rp_verdict& verdict, const Work& work) {
  if (!data || !span || !is_valid(*data, *span)) return RP_INVALID_ARGUMENT;
  const Generator& generator = generator_of(*data);
  const Recipe recipe = generator.recipe(*data);
  const auto address = reinterpret_cast<uintptr_t>(buffer);
  if (span->count && (!buffer || address % (recipe.format.width / 8))) return RP_INVALID_ARGUMENT;
  try {
    verdict = over_tiles(*data, *span, address, [&](const Tile& tile, uint64_t position) {
      rp_verdict found = with_element(recipe.format, [&](auto element) {
        return work(generator, recipe, tile, reinterpret_cast<typename decltype(element)::Bits*>(tile.address));
      });
      if (found.wrong) found.first_bad += position;
      return found;
    });
  } catch (const std::exception&) {
    return RP_SYSTEM_ERROR;
  }
  return RP_OK;
}

int32_t write(const rp_data* data, const rp_span* span, void* buffer, bool complement) {
  rp_verdict unused;
  return process(data, span, buffer, unused, [=](auto& generator, auto& recipe, auto& tile, auto* out) {
    write_tile(generator, recipe, tile, complement, out);
    return rp_verdict{};
  });
}

}  // namespace
}  // namespace rankproof::check

using namespace rankproof::check;

int32_t rp_check_abi_version(void) { return RP_ABI_VERSION; }

int32_t rp_check_fill(const rp_data* data, const rp_span* span, void* buffer) {
  return write(data, span, buffer, false);
}

int32_t rp_check_poison(const rp_data* data, const rp_span* span, void* buffer) {
  return write(data, span, buffer, true);
}

int32_t rp_check_verify(const rp_data* data, const rp_span* span, const void* buffer, rp_verdict* verdict) {
  if (!verdict) return RP_INVALID_ARGUMENT;
  return process(data, span, buffer, *verdict, [](auto& generator, auto& recipe, auto& tile, const auto* actual) {
    if constexpr (sizeof *actual > 1) {
      if (recipe.rounds && tile.source == RP_REDUCED) return compare_within_bound(generator, recipe, tile, actual);
    }
    return compare_bits(generator, recipe, tile, actual);
  });
}

uint64_t rp_check_iterations_to_cover(const rp_data* data, uint64_t count) {
  if (!data || !is_valid(*data) || count == 0) return 0;
  const Turns turns = generator_of(*data).recipe(*data).turns;
  if (count >= turns.count) return 1;
  std::bitset<2 * RP_CHECK_MAX_RANKS> taken;
  uint64_t iterations = 0;
  for (uint32_t missing = turns.count; missing; ++iterations) {
    for (uint64_t index = 0; index < count; ++index) {
      const uint64_t turn = (iterations * turns.stride + index) % turns.count;
      missing -= !taken[turn];
      taken[turn] = true;
    }
  }
  return iterations;
}

int32_t rp_check_sees_dropped_rank(const rp_data* data) {
  if (!data || !is_valid(*data)) return 0;
  const Generator& generator = generator_of(*data);
  return generator.sees_dropped_rank(generator.recipe(*data));
}
