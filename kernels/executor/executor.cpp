// Running steps, and those that keep time and tell where the rank is.
#include "executor.hpp"

#include <cstring>
#include <utility>

#include "rankproof/collectives.h"

using Word = intptr_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

namespace {

thread_local Word failed_function;

// A step is a function, its count of arguments, and those.
inline __attribute__((always_inline)) int take(const Word* step) {
  const Word* const a = step + 2;
  const int status =
      reinterpret_cast<Function>(*step)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
  if (status && !failed_function) failed_function = *step;
  return status;
}

const Word* after(const Word* step) { return step + 2 + step[1]; }

// A null function ends the steps, and 12 words follow it.
inline __attribute__((always_inline)) int take_all(const Word* step) {
  for (; *step; step = after(step)) {
    if (const int status = take(step)) return status;
  }
  return 0;
}

}  // namespace

// Stops at the first step that does not return 0, and gives its status and its function.
extern "C" RP_API int32_t rp_execute(const Word* steps, uint64_t rounds, Word* failed) {
  int status = 0;
  for (uint64_t round = 0; round < rounds && !status; ++round) status = take_all(steps);
  if (status) *failed = std::exchange(failed_function, 0);
  return status;
}

// The rank is about to wait for others, or has stopped waiting.
RP_STEP rp_mark(rp_progress* progress, int64_t waiting, const char* phase) {
  ++progress->beats;
  progress->step += waiting;
  progress->waiting = waiting;
  strncpy(progress->phase, phase, sizeof progress->phase - 1);
  return 0;
}

RP_STEP rp_advance(rp_state* state, uint64_t calls) {
  state->data.iteration += calls;
  return 0;
}

RP_STEP rp_pause(int64_t nanoseconds) {
  const timespec pause{0, nanoseconds};
  clock_nanosleep(CLOCK_MONOTONIC, 0, &pause, nullptr);
  return 0;
}

RP_STEP rp_clock_ready(rp_state* state) {
  state->sample->ready = now_ns();
  return 0;
}

// Takes a barrier, and times the steps after it. The first of those has a place of its own here, so that the processor
// foresees it as it would in a plain program.
RP_STEP rp_time(rp_state* state, const Word* barrier) {
  const Word *const first = after(barrier), *const others = *first ? after(first) : first;
  const double arrived = now_ns();
  if (const int status = take(barrier)) return status;
  const double started = now_ns();
  if (const int status = *first ? take(first) : 0) return status;
  if (const int status = take_all(others)) return status;
  const double ended = now_ns();
  rp_sample& sample = *state->sample++;
  sample.arrived = arrived, sample.started = started, sample.ended = ended;
  return 0;
}

// In its place, after a call that the library has timed itself.
RP_STEP rp_clock_from_library(rp_state* state, const rp_timing* timing) {
  rp_sample& sample = *state->sample++;
  sample.ended = now_ns();
  sample.started = sample.ended - 1e3 * timing->run_us;
  sample.arrived = sample.started - 1e3 * timing->wait_us;
  return 0;
}
