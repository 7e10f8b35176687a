// A rank's GPU, and memory on it.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "device_comm.hpp"

namespace rankproof::gpu {

void cuda_check(cudaError_t result, const char* action);

// Owns a CUDA handle. A failure to release has no one left to hear of it.
template <class Handle, auto Release>
struct Releaser {
  void operator()(Handle handle) const { Release(handle); }
};
template <class Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Handle, Release>>;

// Makes the device of a local rank current and returns its ordinal. Ranks wrap round when they outnumber devices.
int select_device(int local_rank);

// Points in a timed call.
enum Mark { kArrived, kStarted, kFinished };

// All of a rank's work goes through one stream, so nothing relies on the default stream's implicit waits.
class Device {
 public:
  static constexpr size_t kScratchBytes = 256;

  explicit Device(int local_rank);

  int ordinal() const { return ordinal_; }
  const cudaDeviceProp& properties() const { return properties_; }
  cudaStream_t stream() const { return stream_.get(); }
  void* scratch() const { return scratch_.get(); }
  std::string describe() const;

  void use() const;
  void wait() const;
  void copy(void* to, const void* from, uint64_t bytes, cudaMemcpyKind kind) const;  // and wait

  void mark(Mark mark) const;
  double microseconds(Mark from, Mark to) const;

 private:
  int ordinal_;
  cudaDeviceProp properties_{};
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::array<Owned<cudaEvent_t, cudaEventDestroy>, 3> events_;
  Owned<void*, cudaFree> scratch_;
};

// Memory on a GPU, with what frees it.
using DeviceMemory = std::unique_ptr<void, void (*)(void*)>;

DeviceMemory cuda_memory(uint64_t bytes);

class Buffer {
 public:
  Buffer(const Device& device, uint64_t bytes, const std::function<DeviceMemory(uint64_t)>& allocate = cuda_memory);
  ~Buffer();

  // The live buffer that a range lies in; the checker is given only addresses.
  static const Buffer& holding(const void* start, uint64_t bytes);

  const Device& device() const { return device_; }
  char* data() const { return static_cast<char*>(memory_.get()); }
  uint64_t bytes() const { return bytes_; }

 private:
  const Device& device_;
  uint64_t bytes_;
  DeviceMemory memory_{nullptr, nullptr};
};

}  // namespace rankproof::gpu
