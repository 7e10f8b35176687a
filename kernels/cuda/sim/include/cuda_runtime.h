// A model of the part of CUDA that our libraries use, so that their source builds with a C++ compiler and runs on
// the CPU. It keeps the rules that a mistake could hide behind: work waits in its stream until someone asks for it,
// new memory is not zero, a thread runs alone until it has to wait, and only so many blocks are resident.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

extern "C" {

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidResourceHandle,
  cudaErrorNotReady,
  cudaErrorMapBufferObjectFailed,
  cudaErrorInsufficientDriver,
  cudaErrorNoKernelImageForDevice,
  cudaErrorPeerAccessUnsupported,
  cudaErrorPeerAccessAlreadyEnabled
};
const char* cudaGetErrorString(cudaError_t error);

// Devices

struct cudaUUID_t {
  char bytes[16];
};
struct cudaDeviceProp {
  char name[256];
  cudaUUID_t uuid;
  size_t totalGlobalMem;
  int multiProcessorCount;
};

cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceEnablePeerAccess(int device, unsigned flags);

// Memory

struct cudaIpcMemHandle_t {
  int process;
  int descriptor;
  size_t bytes;
};
constexpr unsigned cudaIpcMemLazyEnablePeerAccess = 1, cudaHostAllocMapped = 2;

cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned flags);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* memory);
cudaError_t cudaIpcOpenMemHandle(void** memory, cudaIpcMemHandle_t handle, unsigned flags);
cudaError_t cudaIpcCloseMemHandle(void* memory);

// Streams and events

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
constexpr unsigned cudaStreamNonBlocking = 1;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to);

// Graphs

using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = cudaGraph_t;
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal = 1 };

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

}  // extern "C"

// Kernels

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)

struct dim3 {
  constexpr dim3(unsigned x = 1) : x(x) {}
  unsigned x;
};
struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct cudaFuncAttributes {};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

namespace cuda_model {

constexpr int kDevices = 4, kMultiprocessors = 8, kBlocksPerMultiprocessor = 2;

// Adds work to a stream of the current device. It is tried again until it returns true. A graph replays copies.
cudaError_t enqueue(cudaStream_t stream, std::function<bool()> work);

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);

bool is_capturing(cudaStream_t stream);
bool is_device_memory(const void* start, size_t bytes);

}  // namespace cuda_model

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  if (config->gridDim.x == 0) return cudaErrorInvalidValue;
  return cuda_model::enqueue(config->stream, [=, shape = *config] {
    cuda_model::run_grid(shape.gridDim.x, shape.blockDim.x, [&] { kernel(arguments...); });
    return true;
  });
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, Kernel) {
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, size_t) {
  *blocks = cuda_model::kBlocksPerMultiprocessor;
  return cudaSuccess;
}

// Inside a kernel

inline thread_local dim3 threadIdx, blockIdx, gridDim;

int __syncthreads_or(int vote);
inline void __syncthreads() { __syncthreads_or(0); }
void __nanosleep(unsigned nanoseconds);

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, unsigned bits) {
  return (uint64_t{high} << 32 | low) >> bits % 32;
}

// A grid runs on one CPU thread, so these need no lock.
inline void atomicAdd(unsigned long long* total, unsigned long long value) { *total += value; }
inline void atomicMin(unsigned long long* least, unsigned long long value) { *least = value < *least ? value : *least; }
inline void atomicMax(unsigned long long* most, unsigned long long value) { *most = value > *most ? value : *most; }

// In place of the PTX in peer/flags.cuh.
inline void store_release(uint64_t* flag, uint64_t value) { __atomic_store_n(flag, value, __ATOMIC_RELEASE); }
inline uint64_t load_acquire(const uint64_t* flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }
inline uint64_t now_ns() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }
