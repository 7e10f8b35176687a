// Running steps, and those that keep time and tell where the rank is.
#include "executor.hpp"

#include <time.h>

#include <cstring>

#include "rankproof/collectives.h"

using Word = intptr_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

// A step is a function, its count of arguments, and those. A null function ends the steps, and 12 words follow it.
// Stops at the first that does not return 0, and gives its status and its function.
extern "C" RP_API int32_t rp_execute(const Word* steps, uint64_t rounds, Word* failed) {
  for (uint64_t round = 0; round < rounds; ++round) {
    for (const Word* step = steps; *step; step += 2 + step[1]) {
      const Word* const a = step + 2;
      const auto function = reinterpret_cast<Function>(*step);
      if (const int status = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11])) {
        *failed = *step;
        return status;
      }
    }
  }
  return 0;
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

RP_STEP rp_clock_arrived(rp_state* state) {
  state->sample->arrived = now_ns();
  return 0;
}

RP_STEP rp_clock_started(rp_state* state) {
  state->sample->started = now_ns();
  return 0;
}

RP_STEP rp_clock_ended(rp_state* state) {
  const double now = now_ns();
  state->sample++->ended = now;
  return 0;
}

// In place of the last three, after a call that the library has timed itself.
RP_STEP rp_clock_from_library(rp_state* state, const rp_timing* timing) {
  rp_sample& sample = *state->sample++;
  sample.ended = now_ns();
  sample.started = sample.ended - 1e3 * timing->run_us;
  sample.arrived = sample.started - 1e3 * timing->wait_us;
  return 0;
}
