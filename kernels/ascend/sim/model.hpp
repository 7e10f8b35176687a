// The state of a simulated NPU. Its memory is the process's, and its windows are shared memory.
#pragma once

#include <functional>
#include <list>
#include <vector>

#include "device_comm.hpp"
#include "shared_memory.hpp"

namespace rankproof::ascend::sim {

// Stands for the links between NPUs: the calling thread's next windows are shared with these ranks.
void share_through(const rp_bootstrap& bootstrap);
const rp_bootstrap& linked_ranks();

// Memory on this device. If it is a window, the peers' parts are mapped here too.
struct Allocation {
  Region own;
  int rank = 0;
  std::vector<Region> parts;  // by rank; empty for private memory
  SharedMemory shared;
  std::unique_ptr<std::byte[]> private_memory;
};

struct Device {
  static constexpr uint64_t kBytes = uint64_t{64} << 30;

  Allocation& allocate(uint64_t bytes);
  Allocation& allocate_window(uint64_t bytes);  // collective
  void free(const void* start);
  uint64_t used_bytes() const;

  // The allocation whose own part holds the range, or null.
  Allocation* find(const void* start, uint64_t bytes);

  std::list<Allocation> allocations;
};

// The calling thread's.
Device& device();

// Work runs only when the host waits for it, so that a missing wait shows.
using Stream = std::vector<std::function<void()>>;

template <class... Parts>
void require(bool rule_holds, const Parts&... message) {
  if (!rule_holds) fail(RP_SYSTEM_ERROR, message...);
}

// Runs an ACL or HCCL call, keeping its failure's message for aclGetRecentErrMsg.
int32_t explained(const std::function<void()>& call);

}  // namespace rankproof::ascend::sim
