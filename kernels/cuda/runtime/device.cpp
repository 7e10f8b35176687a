#include "runtime/device.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

namespace rankproof::gpu {
namespace {

// Smaller allocations are cut from a common block, all of which an IPC handle would expose.
constexpr uint64_t kDriverBlock = 2 << 20;

std::mutex live_mutex;
std::vector<const Buffer*> live_buffers;

const char* advice(cudaError_t result) {
  switch (result) {
    case cudaErrorInsufficientDriver: return "; this machine has no NVIDIA driver, or one older than the CUDA toolkit";
    case cudaErrorNoKernelImageForDevice: return "; the kernels were built for another SoC";
    case cudaErrorPeerAccessUnsupported:
      return "; choose GPUs that reach each other (nvidia-smi topo -p2p r) with CUDA_VISIBLE_DEVICES";
    default: return "";
  }
}

void* device_alloc(uint64_t bytes) {
  void* memory = nullptr;
  cuda_check(cudaMalloc(&memory, bytes), ("allocate " + std::to_string(bytes) + " bytes on the GPU").c_str());
  return memory;
}

}  // namespace

void cuda_check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  fail(result == cudaErrorMemoryAllocation ? RP_OUT_OF_MEMORY : RP_SYSTEM_ERROR, "cannot ", action, ": ",
       cudaGetErrorString(result), advice(result));
}

int select_device(int local_rank) {
  if (local_rank < 0) fail(RP_INVALID_ARGUMENT, "the local rank is ", local_rank);
  int count = 0;
  cuda_check(cudaGetDeviceCount(&count), "find a GPU");
  const int ordinal = local_rank % count;
  cuda_check(cudaSetDevice(ordinal), "open the GPU");
  return ordinal;
}

Device::Device(int local_rank) : ordinal_(select_device(local_rank)) {
  cuda_check(cudaGetDeviceProperties(&properties_, ordinal_), "read the GPU's properties");
  cudaStream_t stream;
  cuda_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_.reset(stream);
  for (auto& owner : events_) {
    cudaEvent_t event;
    cuda_check(cudaEventCreate(&event), "create an event");
    owner.reset(event);
  }
  scratch_.reset(device_alloc(kScratchBytes));
}

std::string Device::describe() const {
  return properties_.name + (", " + std::to_string(properties_.multiProcessorCount)) + " SMs";
}

void Device::use() const { cuda_check(cudaSetDevice(ordinal_), "select the GPU"); }

void Device::wait() const { cuda_check(cudaStreamSynchronize(stream()), "finish the work on the GPU"); }

void Device::copy(void* to, const void* from, uint64_t bytes, cudaMemcpyKind kind) const {
  cuda_check(cudaMemcpyAsync(to, from, bytes, kind, stream()), "copy");
  wait();
}

void Device::mark(Mark mark) const { cuda_check(cudaEventRecord(events_[mark].get(), stream()), "record an event"); }

double Device::microseconds(Mark from, Mark to) const {
  float milliseconds = 0;
  cuda_check(cudaEventElapsedTime(&milliseconds, events_[from].get(), events_[to].get()), "read the events");
  return milliseconds * 1e3;
}

DeviceMemory cuda_memory(uint64_t bytes) {
  return {device_alloc(bytes), [](void* memory) { cudaFree(memory); }};
}

Buffer::Buffer(const Device& device, uint64_t bytes, const std::function<DeviceMemory(uint64_t)>& allocate)
    : device_(device), bytes_(bytes) {
  if (bytes > device.properties().totalGlobalMem) {
    fail(RP_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes on a GPU of ", device.properties().totalGlobalMem);
  }
  memory_ = allocate((std::max<uint64_t>(bytes, 1) + kDriverBlock - 1) / kDriverBlock * kDriverBlock);
  const std::lock_guard lock(live_mutex);
  live_buffers.push_back(this);
}

Buffer::~Buffer() {
  const std::lock_guard lock(live_mutex);
  live_buffers.erase(std::find(live_buffers.begin(), live_buffers.end(), this));
}

const Buffer& Buffer::holding(const void* start, uint64_t bytes) {
  const std::lock_guard lock(live_mutex);
  for (const Buffer* buffer : live_buffers) {
    if (Region{reinterpret_cast<std::byte*>(buffer->data()), buffer->bytes_}.holds(start, bytes)) return *buffer;
  }
  fail(RP_INVALID_ARGUMENT, bytes, " bytes at ", start, " do not lie in memory from rp_alloc");
}

}  // namespace rankproof::gpu
