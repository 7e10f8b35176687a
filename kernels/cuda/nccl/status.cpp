#include "nccl/status.hpp"

#include <thread>

#include "runtime/device.hpp"

namespace rankproof::gpu {
namespace {

// Poll hard at first: a sleep would add to a batch's time, and make this rank late for the next call.
constexpr double kEagerPollingS = 0.1;
constexpr auto kPollPause = std::chrono::microseconds(100);

}  // namespace

void nccl_check(ncclResult_t result, const char* action) {
  if (result == ncclSuccess) return;
  const std::string detail = ncclGetLastError(nullptr);
  // NCCL_ALGO or NCCL_PROTO rules the call out. Every rank finds that before it starts anything.
  if (result == ncclInvalidUsage && detail.find("algorithm/protocol available") != detail.npos) {
    fail(RP_UNSUPPORTED, "NCCL says: ", detail);
  }
  fail(RP_SYSTEM_ERROR, "cannot ", action, ": ", ncclGetErrorString(result), detail.empty() ? "" : "; ", detail);
}

void require_nccl(int major, int minor, const char* feature) {
  int loaded = 0;
  nccl_check(ncclGetVersion(&loaded), "ask NCCL for its version");
  if (loaded < NCCL_VERSION(major, minor, 0)) fail(RP_UNSUPPORTED, "NCCL has ", feature, " from ", major, ".", minor);
}

bool StreamWatch::has_finished(cudaError_t state, ncclComm_t comm) const {
  ncclResult_t health = ncclSuccess;
  nccl_check(ncclCommGetAsyncError(comm, &health), "ask NCCL for errors");
  nccl_check(health, "finish a collective");
  if (state != cudaErrorNotReady) {
    cuda_check(state, "finish a collective");
    return true;
  }
  if (waited_s() > timeout_s_) fail(RP_TIMEOUT, "rank ", rank_, " waited ", timeout_s_, " s for NCCL");
  return false;
}

void StreamWatch::pause() const {
  waited_s() < kEagerPollingS ? std::this_thread::yield() : std::this_thread::sleep_for(kPollPause);
}

double StreamWatch::waited_s() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
}

}  // namespace rankproof::gpu
