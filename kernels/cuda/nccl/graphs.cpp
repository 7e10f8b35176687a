#include "nccl/graphs.hpp"

namespace rankproof::gpu {
namespace {

std::vector<uint64_t> arguments_of(const rp_call& call, int ranks) {
  std::vector<uint64_t> arguments = {call.count, uintptr_t(call.send), uintptr_t(call.recv)};
  for (const int32_t code :
       {call.collective, call.dtype, call.op, call.root, call.flags, call.send_to, call.recv_from}) {
    arguments.push_back(code);
  }
  for (const uint64_t* counts : {call.send_counts, call.recv_counts}) {
    if (counts) arguments.insert(arguments.end(), counts, counts + ranks);
  }
  return arguments;
}

}  // namespace

cudaGraphExec_t Graphs::of(const rp_call& call, int ranks, cudaStream_t stream, const std::function<void()>& launch) {
  auto& known = graphs_[arguments_of(call, ranks)];
  if (known) return known.get();
  // Thread-local, since NCCL's own threads go on calling CUDA meanwhile.
  cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "begin to capture a graph");
  std::exception_ptr refusal;
  try {
    launch();
  } catch (...) {
    refusal = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(stream, &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> owner(captured);
  if (refusal) std::rethrow_exception(refusal);
  cuda_check(ended, "capture a graph");
  cudaGraphExec_t graph = nullptr;
  cuda_check(cudaGraphInstantiateWithFlags(&graph, captured, 0), "instantiate a graph");
  known.reset(graph);
  return graph;
}

}  // namespace rankproof::gpu
