// One rank's NPU, through ACL.
#pragma once

#include <memory>

#include "acl/acl.h"
#include "device_comm.hpp"

namespace rankproof::ascend {

// A handle of ACL or HCCL, and the function that releases it.
template <auto release>
struct Releaser {
  void operator()(void* handle) const { release(handle); }
};
template <auto release>
using Owned = std::unique_ptr<void, Releaser<release>>;

using DeviceMemory = Owned<aclrtFree>;

// The runtime's explanation of its last failure, after a colon, if it has one.
std::string recent_error();

// These act on the calling thread's device.
DeviceMemory allocate_on_device(uint64_t bytes);
void copy_to_device(void* to, const void* from, uint64_t bytes);
void copy_to_host(void* to, const void* from, uint64_t bytes);
MemoryUse memory_use();

class Npu {
 public:
  explicit Npu(int local_rank);

  void use() const;
  std::string soc() const;
  aclrtStream stream() const { return stream_.get(); }

  // Runs what `enqueue` puts on the stream to its end. Returns the microseconds that it took on the device.
  template <class Enqueue>
  double run(double timeout_s, Enqueue&& enqueue) const {
    record(started_.get());
    enqueue();
    record(finished_.get());
    return wait(timeout_s);
  }

 private:
  void record(aclrtEvent event) const;
  double wait(double timeout_s) const;

  int device_;
  Owned<aclrtDestroyStreamForce> stream_;  // the plain form would wait for a kernel that has timed out
  Owned<aclrtDestroyEvent> started_, finished_;
};

}  // namespace rankproof::ascend
