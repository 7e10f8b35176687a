// The model's devices. Their memory is anonymous files, which an IPC handle opens through /proc.
#include <cuda_runtime.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

namespace cuda_model {
namespace {

constexpr size_t kDirtyBytes = 4096;
constexpr int kImported = -1;

struct Mapping {
  size_t bytes;
  int descriptor;  // or kImported
  int device;
};

thread_local int current_device = 0;
std::mutex mappings_mutex;
std::map<const void*, Mapping> mappings;

size_t device_bytes() { return size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

bool map_file(void** memory, int descriptor, size_t bytes, bool imported) {
  *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  const bool mapped = *memory != MAP_FAILED;
  if (imported || !mapped) close(descriptor);
  const std::lock_guard lock(mappings_mutex);
  if (mapped) mappings[*memory] = {bytes, imported ? kImported : descriptor, current_device};
  return mapped;
}

cudaError_t unmap(void* memory, bool imported) {
  const std::lock_guard lock(mappings_mutex);
  const auto found = mappings.find(memory);
  if (found == mappings.end() || (found->second.descriptor == kImported) != imported) return cudaErrorInvalidValue;
  munmap(memory, found->second.bytes);
  if (!imported) close(found->second.descriptor);
  mappings.erase(found);
  return cudaSuccess;
}

}  // namespace

bool is_device_memory(const void* start, size_t bytes) {
  const std::lock_guard lock(mappings_mutex);
  auto after = mappings.upper_bound(start);
  if (after == mappings.begin()) return false;
  const auto& [base, mapping] = *--after;
  return static_cast<const char*>(start) + bytes <= static_cast<const char*>(base) + mapping.bytes;
}

}  // namespace cuda_model

const char* cudaGetErrorString(cudaError_t error) {
  constexpr const char* kMeanings[] = {"no error",  "invalid argument", "out of memory", "invalid resource handle",
                                       "not ready", "mapping failed"};
  return size_t(error) < std::size(kMeanings) ? kMeanings[error] : "unknown error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = cuda_model::kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = cuda_model::current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= cuda_model::kDevices) return cudaErrorInvalidValue;
  cuda_model::current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {
      "a GPU simulated on the CPU", {{char(device)}}, cuda_model::device_bytes(), cuda_model::kMultiprocessors};
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int device, unsigned) {
  return device == cuda_model::current_device ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  using namespace cuda_model;
  *free = *total = device_bytes();
  const std::lock_guard lock(mappings_mutex);
  for (const auto& [base, mapping] : mappings) {
    if (mapping.descriptor != kImported && mapping.device == current_device) *free -= std::min(*free, mapping.bytes);
  }
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const int descriptor = memfd_create("rankproof-cuda-sim", MFD_CLOEXEC);
  if (descriptor < 0) return cudaErrorMemoryAllocation;
  if (ftruncate(descriptor, bytes) != 0) {
    close(descriptor);
    return cudaErrorMemoryAllocation;
  }
  if (!cuda_model::map_file(memory, descriptor, bytes, false)) return cudaErrorMemoryAllocation;
  std::memset(*memory, 0xA5, std::min(bytes, cuda_model::kDirtyBytes));
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) { return cuda_model::unmap(memory, false); }

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  *memory = std::malloc(bytes);
  return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* memory) {
  const std::lock_guard lock(cuda_model::mappings_mutex);
  const auto found = cuda_model::mappings.find(memory);
  if (found == cuda_model::mappings.end()) return cudaErrorInvalidValue;
  *handle = {getpid(), found->second.descriptor, found->second.bytes};
  return cudaSuccess;
}

// As in CUDA, a process cannot open its own handle.
cudaError_t cudaIpcOpenMemHandle(void** memory, cudaIpcMemHandle_t handle, unsigned) {
  if (handle.process == getpid()) return cudaErrorInvalidResourceHandle;
  const auto path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.descriptor);
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const bool mapped = descriptor >= 0 && cuda_model::map_file(memory, descriptor, handle.bytes, true);
  return mapped ? cudaSuccess : cudaErrorMapBufferObjectFailed;
}

cudaError_t cudaIpcCloseMemHandle(void* memory) { return cuda_model::unmap(memory, true); }
