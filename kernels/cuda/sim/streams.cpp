// The model's streams, events and graphs. Work runs only when its stream is queried or synchronised.
#include <cuda_runtime.h>

#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

struct CUgraph_st {
  std::deque<std::function<bool()>> work;
};

struct CUstream_st {
  int device;
  std::unique_ptr<CUgraph_st> capture;
  std::mutex mutex;
  std::deque<std::function<bool()>> queue;
};

struct CUevent_st {
  std::optional<uint64_t> time_ns;
};

cudaError_t cuda_model::enqueue(cudaStream_t stream, std::function<bool()> work) {
  int device = 0;
  cudaGetDevice(&device);
  if (!stream || stream->device != device) return cudaErrorInvalidResourceHandle;
  const std::lock_guard lock(stream->mutex);
  (stream->capture ? stream->capture->work : stream->queue).push_back(std::move(work));
  return cudaSuccess;
}

bool cuda_model::is_capturing(cudaStream_t stream) { return bool(stream->capture); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = new CUstream_st;
  return cudaGetDevice(&(*stream)->device);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const std::lock_guard lock(stream->mutex);
  if (stream->capture) return cudaErrorInvalidValue;
  while (!stream->queue.empty() && stream->queue.front()()) stream->queue.pop_front();
  return stream->queue.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  cudaError_t state;
  while ((state = cudaStreamQuery(stream)) == cudaErrorNotReady) std::this_thread::yield();
  return state;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (cuda_model::is_device_memory(to, bytes) == (kind == cudaMemcpyDeviceToHost) ||
      cuda_model::is_device_memory(from, bytes) == (kind == cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  return cuda_model::enqueue(stream, [=] {
    std::memcpy(to, from, bytes);
    return true;
  });
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  if (!cuda_model::is_device_memory(to, bytes)) return cudaErrorInvalidValue;
  return cuda_model::enqueue(stream, [=] {
    std::memset(to, byte, bytes);
    return true;
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->time_ns.reset();
  return cuda_model::enqueue(stream, [=] {
    event->time_ns = now_ns();
    return true;
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  if (!from->time_ns || !to->time_ns) return cudaErrorNotReady;
  *milliseconds = (*to->time_ns - *from->time_ns) / 1e6;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  if (stream->capture) return cudaErrorInvalidValue;
  stream->capture = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = stream->capture.release();
  return *graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long) {
  *executable = new CUgraph_st(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const auto& work : executable->work) {
    if (const cudaError_t refusal = cuda_model::enqueue(stream, work)) return refusal;
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy(executable); }
