// Devices, their memory, streams and events.
#include "acl/acl.h"

#include <chrono>
#include <cstring>
#include <utility>

#include "sim/model.hpp"

namespace rankproof::ascend::sim {
namespace {

using Event = std::chrono::steady_clock::time_point;

constexpr int kDevices = 64;
Device devices[kDevices];
thread_local int current_device = -1;
thread_local rp_bootstrap links;
thread_local std::string recent_message;

aclError acl_call(const std::function<void()>& call) {
  const int32_t status = explained(call);
  if (status == RP_OUT_OF_MEMORY) return ACL_ERROR_RT_MEMORY_ALLOCATION;
  return status == RP_OK ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}

void require_room(const Device& npu, uint64_t bytes) {
  if (bytes > Device::kBytes - npu.used_bytes()) fail(RP_OUT_OF_MEMORY, "no room for ", bytes, " bytes");
}

}  // namespace

void share_through(const rp_bootstrap& bootstrap) { links = bootstrap; }

const rp_bootstrap& linked_ranks() { return links; }

int32_t explained(const std::function<void()>& call) {
  const int32_t status = guarded(call);
  if (status != RP_OK) recent_message = last_error();
  return status;
}

Device& device() {
  require(current_device >= 0, "this thread has no device");
  return devices[current_device];
}

Allocation& Device::allocate(uint64_t bytes) {
  constexpr uint64_t kAlignment = 512;
  require_room(*this, bytes);
  Allocation memory;
  memory.private_memory = std::make_unique<std::byte[]>(bytes + kAlignment);
  std::byte* start = memory.private_memory.get();
  memory.own = {start + -reinterpret_cast<uintptr_t>(start) % kAlignment, bytes};
  return allocations.emplace_back(std::move(memory));
}

Allocation& Device::allocate_window(uint64_t bytes) {
  Allocation window;
  window.shared = SharedMemory(links, bytes);
  require_room(*this, bytes);
  window.rank = links.rank;
  for (int rank = 0; rank < links.size; ++rank) window.parts.push_back({window.shared.of(rank), bytes});
  window.own = window.parts[links.rank];
  return allocations.emplace_back(std::move(window));
}

void Device::free(const void* start) {
  allocations.remove_if([&](const Allocation& memory) { return memory.own.start == start; });
}

uint64_t Device::used_bytes() const {
  uint64_t used = 0;
  for (const Allocation& memory : allocations) used += memory.own.bytes;
  return used;
}

Allocation* Device::find(const void* start, uint64_t bytes) {
  for (Allocation& memory : allocations) {
    if (memory.own.holds(start, bytes)) return &memory;
  }
  return nullptr;
}

}  // namespace rankproof::ascend::sim

namespace sim = rankproof::ascend::sim;

aclError aclInit(const char*) { return ACL_SUCCESS; }

const char* aclGetRecentErrMsg() { return sim::recent_message.c_str(); }

const char* aclrtGetSocName() { return "a CPU model of " RANKPROOF_SIMULATED_SOC; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  *count = sim::kDevices;
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t id) {
  return sim::acl_call([&] {
    sim::require(id >= 0 && id < sim::kDevices, "there is no device ", id);
    sim::current_device = id;
  });
}

aclError aclrtGetDevice(int32_t* id) {
  *id = sim::current_device;
  return *id < 0 ? ACL_ERROR_INVALID_PARAM : ACL_SUCCESS;
}

// Only a window takes a huge page or more, and on all ranks at once, which is when shared memory has to be made.
aclError aclrtMalloc(void** start, size_t bytes, aclrtMemMallocPolicy) {
  constexpr size_t kHugePage = 2 << 20;
  return sim::acl_call([&] {
    sim::Device& npu = sim::device();
    *start = (bytes >= kHugePage ? npu.allocate_window(bytes) : npu.allocate(bytes)).own.start;
  });
}

aclError aclrtFree(void* start) {
  return sim::acl_call([&] { sim::device().free(start); });
}

aclError aclrtMemset(void* start, size_t room, int32_t value, size_t bytes) {
  return sim::acl_call([&] {
    sim::require(bytes <= room && sim::device().find(start, bytes), "the range is not in this device's memory");
    std::memset(start, value, bytes);
  });
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind) {
  return sim::acl_call([&] {
    const void* on_device = kind == ACL_MEMCPY_HOST_TO_DEVICE ? to : from;
    sim::require(bytes <= room && sim::device().find(on_device, bytes), "the range is not in this device's memory");
    std::memcpy(to, from, bytes);
  });
}

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return sim::acl_call([&] {
    *total = sim::Device::kBytes;
    *free = *total - sim::device().used_bytes();
  });
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return sim::acl_call([&] { *stream = new sim::Stream; });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) {
  delete static_cast<sim::Stream*>(stream);
  return ACL_SUCCESS;
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
  return sim::acl_call([&] {
    for (const auto& work : std::exchange(*static_cast<sim::Stream*>(stream), {})) work();
  });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) {
  return sim::acl_call([&] { *event = new sim::Event; });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  delete static_cast<sim::Event*>(event);
  return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return sim::acl_call([&] {
    static_cast<sim::Stream*>(stream)->push_back([=] { *static_cast<sim::Event*>(event) = sim::Event::clock::now(); });
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  const auto elapsed = *static_cast<sim::Event*>(end) - *static_cast<sim::Event*>(start);
  *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
  return ACL_SUCCESS;
}
