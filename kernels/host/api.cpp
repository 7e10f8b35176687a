// The C interface of rankproof/collectives.h.
#include <cstring>

#include "communicator.hpp"

using namespace rankproof;

namespace {

template <class Pointee>
Pointee& required(Pointee* pointer, const char* name) {
  if (!pointer) fail(RP_INVALID_ARGUMENT, name, " is null");
  return *pointer;
}

double microseconds(Clock::duration duration) { return std::chrono::duration<double, std::micro>(duration).count(); }

}  // namespace

int32_t rp_abi_version(void) { return RP_ABI_VERSION; }

const char* rp_last_error(void) { return last_error().c_str(); }

const char* rp_describe(rp_comm* comm) { return comm ? comm->description.c_str() : "shared memory"; }

int32_t rp_device_memory(int32_t, uint64_t* used_bytes, uint64_t* free_bytes) {
  return guarded([&] { required(used_bytes, "used_bytes") = required(free_bytes, "free_bytes") = 0; });
}

int32_t rp_comm_create(const rp_bootstrap* bootstrap, const rp_options* options, rp_comm** comm) {
  return guarded([&] {
    required(comm, "comm") = nullptr;
    const rp_bootstrap& ranks = required(bootstrap, "bootstrap");
    if (ranks.rank < 0 || ranks.rank >= ranks.size) {
      fail(RP_INVALID_ARGUMENT, "there is no rank ", ranks.rank, " among ", ranks.size);
    }
    if (ranks.size > kMaxRanks) {
      fail(RP_UNSUPPORTED, "the host kernels take at most ", kMaxRanks, " ranks, not ", ranks.size);
    }
    if (!ranks.all_gather) fail(RP_INVALID_ARGUMENT, "the bootstrap has no all_gather");
    *comm = new rp_comm(ranks, required(options, "options"));
  });
}

int32_t rp_comm_destroy(rp_comm* comm) {
  delete comm;
  return RP_OK;
}

int32_t rp_alloc(rp_comm* comm, uint64_t bytes, void** memory) {
  return guarded([&] {
    required(memory, "memory") = nullptr;
    Communicator& self = required(comm, "comm");
    *memory = self.windows.allocate(self.bootstrap, bytes);
  });
}

int32_t rp_free(rp_comm* comm, void* memory) {
  return guarded([&] { required(comm, "comm").windows.free(memory); });
}

int32_t rp_copy(rp_comm*, void* to, const void* from, uint64_t bytes, int32_t) {
  return guarded([&] {
    if (bytes && (!to || !from)) fail(RP_INVALID_ARGUMENT, "a buffer to copy is null");
    if (bytes) std::memmove(to, from, bytes);
  });
}

int32_t rp_run(rp_comm* comm, const rp_call* call) {
  return guarded([&] { required(comm, "comm").run(required(call, "call")); });
}

int32_t rp_synchronize(rp_comm*) { return RP_OK; }

int32_t rp_run_timed(rp_comm* comm, const rp_call* call, rp_timing* timing) {
  return guarded([&] {
    Communicator& self = required(comm, "comm");
    rp_timing& result = required(timing, "timing");
    rp_call barrier{};
    barrier.collective = RP_BARRIER;
    const auto arrived = Clock::now();
    self.run(barrier);
    const auto started = Clock::now();
    self.run(required(call, "call"));
    const auto finished = Clock::now();
    result = {microseconds(started - arrived), microseconds(finished - started)};
  });
}
