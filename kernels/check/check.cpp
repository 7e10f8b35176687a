// The C interface: shares a span between threads.
#include <cfenv>
#include <functional>
#include <future>
#include <optional>
#include <vector>

#include "terms.hpp"
#include "vector_unit.hpp"
#include "verdict.hpp"

namespace rankproof::check {
namespace {

// Starting a thread costs about as much as a tenth of this much data that has a closed form.
constexpr uint64_t kBytesPerThread = 4 << 20;

const VectorUnit& widest_unit() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return avx512;
  }
  if (__builtin_cpu_supports("avx2")) return avx2;
#endif
  return portable;
}

// A library may have made the process flush subnormals to zero, and the reference must not lose them with it.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { std::fegetenv(&earlier_), std::fesetenv(FE_DFL_ENV); }
  ~DefaultFloatMode() { std::fesetenv(&earlier_); }

 private:
  std::fenv_t earlier_;
};

// Merges what `work(part of the span, its buffer)` finds on each thread.
template <class Work>
rp_verdict over_threads(const rp_data& data, const rp_span& span, unsigned char* buffer, const Work& work) {
  const rp_recipe& recipe = *data.recipe;
  const uint64_t cost = recipe.itemsize * (has_closed_form(recipe, span) ? 1 : recipe.members);
  const uint64_t threads = least(span.count / (kBytesPerThread / cost), data.threads);
  if (threads <= 1) return work(span, buffer);
  const uint64_t part_size = span.count / threads;
  const std::function run_part = [&](uint64_t part) -> rp_verdict {
    const uint64_t at = part * part_size, count = part + 1 == threads ? span.count - at : part_size;
    return work(rp_span{span.rank, span.reduced, span.first + at, count}, buffer + at * recipe.itemsize);
  };
  std::vector<std::future<rp_verdict>> others;
  // With both policies, a part for which no thread can be started runs here.
  for (uint64_t part = 1; part < threads; ++part) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, run_part, part));
  }
  rp_verdict total = run_part(0);
  for (uint64_t part = 1; part < threads; ++part) add_verdict(total, others[part - 1].get(), part * part_size);
  return total;
}

template <class Work>
int32_t process(const rp_data* data, const rp_span* span, const void* buffer, rp_verdict& verdict, const Work& work) {
  if (!is_valid(data, span) || (span->count && !buffer)) return RP_INVALID_ARGUMENT;
  std::optional<DefaultFloatMode> mode;  // new threads inherit it
  if (data->recipe->formula == RP_SPECIAL) mode.emplace();
  try {
    verdict = over_threads(*data, *span, static_cast<unsigned char*>(const_cast<void*>(buffer)), work);
  } catch (const std::exception&) {
    return RP_SYSTEM_ERROR;
  }
  return RP_OK;
}

int32_t write(const rp_data* data, const rp_span* span, void* buffer, unsigned char flipped_bits) {
  rp_verdict unused;
  return process(data, span, buffer, unused, [=](const rp_span& part, unsigned char* out) {
    widest_unit().write(*data, part, out, flipped_bits);
    return rp_verdict{};
  });
}

}  // namespace
}  // namespace rankproof::check

using namespace rankproof::check;

int32_t rp_check_abi_version(void) { return RP_ABI_VERSION; }

int32_t rp_check_fill(const rp_data* data, const rp_span* span, void* buffer) {
  return rankproof::check::write(data, span, buffer, 0);
}

int32_t rp_check_poison(const rp_data* data, const rp_span* span, void* buffer) {
  return rankproof::check::write(data, span, buffer, 0xff);
}

int32_t rp_check_verify(const rp_data* data, const rp_span* span, const void* buffer, rp_verdict* verdict) {
  if (!verdict) return RP_INVALID_ARGUMENT;
  return process(data, span, buffer, *verdict,
                 [=](const rp_span& part, unsigned char* actual) { return widest_unit().verify(*data, part, actual); });
}

int32_t rp_check_read(void* to, const void* buffer, uint64_t bytes) {
  memcpy(to, buffer, bytes);
  return RP_OK;
}

int32_t rp_check_write(void* buffer, const void* from, uint64_t bytes) { return rp_check_read(buffer, from, bytes); }
