// Calls that are captured once as a CUDA graph, and replayed from then on.
#pragma once

#include <map>
#include <vector>

#include "runtime/device.hpp"

namespace rankproof::gpu {

class Graphs {
 public:
  // The call's graph. The first time, it is captured from what `launch` puts in the stream.
  cudaGraphExec_t of(const rp_call& call, int ranks, cudaStream_t stream, const std::function<void()>& launch);

  bool empty() const { return graphs_.empty(); }
  void clear() { graphs_.clear(); }

 private:
  std::map<std::vector<uint64_t>, Owned<cudaGraphExec_t, cudaGraphExecDestroy>> graphs_;
};

}  // namespace rankproof::gpu
