// Makes a list of C calls and reads the clock between them, so that no interpreter is timed with a library.
//
// It knows no library: a step is a function's address and its arguments as machine words. On the 64-bit Linux
// calling conventions an int, a handle and a pointer each take one word, and a function ignores words to spare.
#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <tuple>

#include "rankproof/types.h"

using Word = std::intptr_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

struct rp_step {
  Function function;  // null to read the clock
  std::array<Word, 12> arguments;
};

// Stops at the first call that does not return 0, and returns its status and its place in `failed_step`.
extern "C" RP_API int32_t rp_timer_run(const rp_step* steps, uint64_t count, int64_t* readings_ns,
                                       uint64_t* failed_step) {
  for (uint64_t place = 0; place < count; ++place) {
    const rp_step& step = steps[place];
    if (!step.function) {
      *readings_ns++ = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    } else if (const int status = std::apply(step.function, step.arguments)) {
      *failed_step = place;
      return status;
    }
  }
  return 0;
}

// A step for moving on to the next data between two calls.
extern "C" RP_API int32_t rp_timer_add(uint64_t* counter, uint64_t amount) {
  *counter += amount;
  return 0;
}

// A step for an emulation's copy; memmove itself does not return 0.
extern "C" RP_API int32_t rp_timer_copy(void* to, const void* from, uint64_t bytes) {
  std::memmove(to, from, bytes);
  return 0;
}
