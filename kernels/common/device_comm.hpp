// What a library on a device, real or simulated, adds to device_api.cpp, which checks every argument first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>

#include "error.hpp"
#include "rankproof/collectives.h"

namespace rankproof {

struct Region {
  std::byte* start = nullptr;
  uint64_t bytes = 0;

  bool holds(const void* part, uint64_t part_bytes) const {
    const uint64_t offset = reinterpret_cast<uintptr_t>(part) - reinterpret_cast<uintptr_t>(start);
    return start && offset <= bytes && part_bytes <= bytes - offset;
  }
};

}  // namespace rankproof

struct rp_comm {
  rp_comm(const rp_bootstrap& bootstrap, const rp_options& options)
      : bootstrap(bootstrap), timeout_s(std::min(options.timeout_s, 1e9)) {}
  virtual ~rp_comm() = default;

  // Makes this rank's device the calling thread's. It precedes each of the other calls, and the destructor.
  virtual void use_device() = 0;

  // Collective, with one size on all ranks. There is one allocation at a time.
  virtual std::byte* allocate(uint64_t bytes) = 0;
  virtual void release() = 0;
  virtual void copy(void* to, const void* from, uint64_t bytes, rp_direction direction) = 0;

  virtual void start(const rp_call& call) = 0;
  virtual void finish() = 0;
  virtual rp_timing run_timed(const rp_call& call) = 0;

  const rp_bootstrap bootstrap;
  const double timeout_s;
  rankproof::Region allocation;
  std::string description;
  bool takes_other_dtypes = false;
  bool timed_out = false;
};

namespace rankproof {

struct MemoryUse {
  uint64_t used;
  uint64_t free;
};

// Each library defines these two.
std::unique_ptr<rp_comm> create_comm(const rp_bootstrap& bootstrap, const rp_options& options);
MemoryUse device_memory(int local_rank);

template <class... Pointers>
void require_pointers(Pointers... pointers) {
  if (!(pointers && ...)) fail(RP_INVALID_ARGUMENT, "a required pointer is null");
}

inline void require_in_buffer(const rp_comm& comm, const void* start, uint64_t bytes) {
  if (!comm.allocation.holds(start, bytes)) {
    fail(RP_INVALID_ARGUMENT, "a copy of ", bytes, " bytes does not lie in memory from rp_alloc");
  }
}

// Runs the body of an exported function that takes a communicator.
template <class Body>
int32_t on_device(rp_comm* comm, Body&& body) {
  const int32_t status = guarded([&] {
    require_pointers(comm);
    if (comm->timed_out) fail(RP_TIMEOUT, "this communicator has timed out, and can only be destroyed");
    comm->use_device();
    body();
  });
  if (status == RP_TIMEOUT) comm->timed_out = true;
  return status;
}

}  // namespace rankproof
