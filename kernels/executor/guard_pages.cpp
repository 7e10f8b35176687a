// Pages beside a buffer that nothing may touch. A touch is noted and then allowed, so that the call comes to its end
// and the failure can name the buffer.
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "executor.hpp"

// One mapping, in which three guards enclose the rooms of two buffers.
struct rp_guarded {
  char* guards[3];
  uint64_t guard_bytes;
  char* volatile first_touched;
  char* volatile last_page;
  volatile uint64_t was_written;
};

namespace {

std::atomic<rp_guarded*> watched[128];  // ranks may be threads
struct sigaction earlier;
const uintptr_t page_bytes = sysconf(_SC_PAGESIZE);

void on_fault(int number, siginfo_t* info, void*) {
  char* const address = static_cast<char*>(info->si_addr);
  const bool was_sent = info->si_code <= 0;
  for (rp_guarded* guarded : watched) {
    if (was_sent || !guarded || address < guarded->guards[0] || address >= guarded->guards[2] + guarded->guard_bytes) {
      continue;
    }
    // The page first becomes readable. If it faults again, that is a write.
    char* const page = address - reinterpret_cast<uintptr_t>(address) % page_bytes;
    const bool is_write = page == guarded->last_page;
    if (!guarded->first_touched || (is_write && !guarded->was_written)) guarded->first_touched = address;
    if (is_write) guarded->was_written = 1;
    guarded->last_page = page;
    if (!mprotect(page, page_bytes, is_write ? PROT_READ | PROT_WRITE : PROT_READ)) return;
  }
  sigaction(number, &earlier, nullptr);  // the fault is not ours, and comes again
  if (was_sent) raise(number);
}

int32_t protect(rp_guarded& guarded) {
  guarded.first_touched = guarded.last_page = nullptr;
  guarded.was_written = 0;
  for (char* guard : guarded.guards) {
    if (mprotect(guard, guarded.guard_bytes, PROT_NONE)) return RP_SYSTEM_ERROR;
  }
  return RP_OK;
}

}  // namespace

RP_STEP rp_watch(rp_guarded* guarded) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  struct sigaction ours = {};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
  static const int failed = sigaction(SIGSEGV, &ours, &earlier);
  for (auto& place : watched) {
    if (place || failed) continue;
    place = guarded;
    return protect(*guarded);
  }
  return RP_SYSTEM_ERROR;
}

RP_STEP rp_unwatch(rp_guarded* guarded) {
  for (auto& place : watched) {
    if (place == guarded) place = nullptr;
  }
  return RP_OK;
}

RP_STEP rp_expect_untouched(rp_state* state, rp_guarded* guarded, int64_t tag) {
  if (!guarded->first_touched) return RP_OK;
  const rp_damage_kind kind = guarded->was_written ? RP_GUARD_WRITE : RP_GUARD_READ;
  const auto address = reinterpret_cast<intptr_t>(guarded->first_touched);
  const rp_damage damage{kind, tag, state->data.iteration + 1, 1, 0, address, {}};
  state->report(&damage);
  return protect(*guarded);
}
