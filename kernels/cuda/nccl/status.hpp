// What NCCL says of itself and of the work that it was given.
#pragma once

#include <nccl.h>

#include <chrono>

namespace rankproof::gpu {

void nccl_check(ncclResult_t result, const char* action);

// Throws RP_UNSUPPORTED if the library that was loaded is older than `major`.`minor`.
void require_nccl(int major, int minor, const char* feature);

// One rank's wait for its stream. NCCL's kernels wait for a lost peer without end, so this polls.
class StreamWatch {
 public:
  StreamWatch(int rank, double timeout_s) : rank_(rank), timeout_s_(timeout_s) {}

  // `state` is from cudaStreamQuery. Throws on an error, or once the time is up.
  bool has_finished(cudaError_t state, ncclComm_t comm) const;
  void pause() const;

 private:
  double waited_s() const;

  const int rank_;
  const double timeout_s_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace rankproof::gpu
