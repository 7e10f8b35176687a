#include "runtime/npu.hpp"

#include <cmath>

namespace rankproof::ascend {
namespace {

void check_acl(aclError code, const char* action) {
  if (code == ACL_SUCCESS) return;
  const rp_status status = code == ACL_ERROR_RT_MEMORY_ALLOCATION     ? RP_OUT_OF_MEMORY
                           : code == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT ? RP_TIMEOUT
                                                                      : RP_SYSTEM_ERROR;
  fail(status, "cannot ", action, " (ACL error ", code, ")", recent_error());
}

// ACL starts once and is never finalised: each further cycle costs driver resources, and the process's end frees all.
void select_device(int local_rank) {
  static const aclError started = aclInit(nullptr);
  if (started != ACL_ERROR_REPEAT_INITIALIZE) check_acl(started, "start ACL");
  uint32_t devices = 0;
  check_acl(aclrtGetDeviceCount(&devices), "count the NPUs");
  if (local_rank < 0 || uint32_t(local_rank) >= devices) {
    fail(RP_SYSTEM_ERROR, "each rank needs an NPU of its own, and local rank ", local_rank, " sees only ", devices);
  }
  check_acl(aclrtSetDevice(local_rank), "select the NPU");
}

aclrtEvent create_event() {
  aclrtEvent event = nullptr;
  check_acl(aclrtCreateEventExWithFlag(&event, ACL_EVENT_TIME_LINE), "create an event");
  return event;
}

}  // namespace

std::string recent_error() {
  const char* message = aclGetRecentErrMsg();
  return message && *message ? std::string(": ") + message : "";
}

DeviceMemory allocate_on_device(uint64_t bytes) {
  void* start = nullptr;
  check_acl(aclrtMalloc(&start, bytes, ACL_MEM_MALLOC_HUGE_FIRST), "allocate NPU memory");
  DeviceMemory memory(start);
  check_acl(aclrtMemset(start, bytes, 0, bytes), "clear NPU memory");
  return memory;
}

void copy_to_device(void* to, const void* from, uint64_t bytes) {
  check_acl(aclrtMemcpy(to, bytes, from, bytes, ACL_MEMCPY_HOST_TO_DEVICE), "copy to the NPU");
}

void copy_to_host(void* to, const void* from, uint64_t bytes) {
  check_acl(aclrtMemcpy(to, bytes, from, bytes, ACL_MEMCPY_DEVICE_TO_HOST), "copy from the NPU");
}

MemoryUse memory_use() {
  size_t free = 0, total = 0;
  check_acl(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total), "measure the NPU's memory");
  return {total - free, free};
}

Npu::Npu(int local_rank) : device_(local_rank) {
  select_device(local_rank);
  aclrtStream stream = nullptr;
  check_acl(aclrtCreateStream(&stream), "create a stream");
  stream_.reset(stream);
  started_.reset(create_event());
  finished_.reset(create_event());
}

void Npu::use() const {
  int32_t current = -1;
  if (aclrtGetDevice(&current) != ACL_SUCCESS || current != device_) select_device(device_);
}

std::string Npu::soc() const {
  const char* name = aclrtGetSocName();
  return name ? name : "an unnamed Ascend NPU";
}

void Npu::record(aclrtEvent event) const { check_acl(aclrtRecordEvent(event, stream()), "record an event"); }

double Npu::wait(double timeout_s) const {
  const int32_t timeout_ms = std::min<double>(std::ceil(timeout_s * 1e3), INT32_MAX);
  check_acl(aclrtSynchronizeStreamWithTimeout(stream(), timeout_ms), "finish the kernel");
  float milliseconds = 0;
  check_acl(aclrtEventElapsedTime(&milliseconds, started_.get(), finished_.get()), "read the device's clock");
  return milliseconds * 1e3;
}

}  // namespace rankproof::ascend

rankproof::MemoryUse rankproof::device_memory(int local_rank) {
  ascend::select_device(local_rank);
  return ascend::memory_use();
}
