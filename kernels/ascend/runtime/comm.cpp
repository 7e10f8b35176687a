// The communicator. The bootstrap is its barrier, which also carries one rank's failure to all the others.
#include <chrono>
#include <optional>

#include "bootstrap.hpp"
#include "device/job.hpp"
#include "device_call.hpp"
#include "runtime/window.hpp"

#ifdef RANKPROOF_SIMULATED_SOC
#include "sim/model.hpp"
#endif

namespace rankproof::ascend {
namespace {

constexpr const char* kEngineName = kEngine == Engine::urma ? "URMA" : "SDMA";

// Opening a window connects all ranks anew, so small ones double: a sweep of sizes opens only a few.
uint64_t window_size_for(uint64_t bytes) {
  constexpr uint64_t kHugePage = 2 << 20, kLastDoubling = 256 << 20;
  if (bytes > UINT64_MAX / 4) fail(RP_OUT_OF_MEMORY, "no NPU holds ", bytes, " bytes");
  if (bytes > kLastDoubling) return (bytes + kHugePage - 1) / kHugePage * kHugePage;
  uint64_t size = kHugePage;
  while (size < bytes) size *= 2;
  return size;
}

// A single rank needs no engine.
struct LoneWindow final : Window {
  explicit LoneWindow(uint64_t bytes) : buffer(allocate_on_device(bytes)) {
    bases = {reinterpret_cast<uint64_t>(buffer.get())};
  }
  DeviceMemory buffer;
};

Algorithm algorithm_of(const rp_call& call) {
  if (call.collective != RP_ALL_GATHER) fail(RP_UNSUPPORTED, "the Ascend kernels have only all_gather");
  switch (call.algorithm) {
    case RP_AUTO:
    case RP_PUT: return Algorithm::put;
    case RP_GET: return Algorithm::get;
    case RP_RING: return Algorithm::ring;
  }
  fail(RP_UNSUPPORTED, "the Ascend all_gather has the algorithms auto, put, get and ring");
}

void check_outcome(int64_t outcome, uint32_t peer) {
  switch (outcome) {
    case kDone: return;
    case kNoEngine:
      fail(RP_SYSTEM_ERROR, "the kernel was compiled without URMA; this bisheng does not call A5 architecture 3510");
    case kSessionRefused:
      fail(RP_SYSTEM_ERROR, "the ", kEngineName, " session with rank ", peer, " could not be built");
    case kPostRefused: fail(RP_SYSTEM_ERROR, "the ", kEngineName, " transfer with rank ", peer, " was refused");
    case kWaitFailed:
      if (kEngine == Engine::sdma) fail(RP_TIMEOUT, "the SDMA transfer with rank ", peer, " did not finish");
      fail(RP_SYSTEM_ERROR, "the URMA transfer with rank ", peer, " ended with an error");
  }
  fail(RP_SYSTEM_ERROR, "the core that serves rank ", peer, " did not report; the kernel may not have started");
}

class AscendComm final : public rp_comm {
 public:
  AscendComm(const rp_bootstrap& bootstrap, const rp_options& options) : rp_comm(bootstrap, options) {
    all_or_none(bootstrap, [&] {
      npu_.emplace(options.local_rank);
      table_ = allocate_on_device(sizeof(uint64_t[kMaxRanks]));
      status_ = allocate_on_device(sizeof(StatusLines));
    });
    description = npu_->soc() + ", " + kEngineName;
    make_room(1);
  }

  void use_device() override { npu_->use(); }

  std::byte* allocate(uint64_t bytes) override {
    make_room(std::max<uint64_t>(bytes, 1));
    return reinterpret_cast<std::byte*>(window_->bases[bootstrap.rank]);
  }

  void release() override {}  // the window stays for the next allocation

  void copy(void* to, const void* from, uint64_t bytes, rp_direction direction) override {
    (direction == RP_TO_LIBRARY ? copy_to_device : copy_to_host)(to, from, bytes);
  }

  void start(const rp_call& call) override { run_timed(call); }
  void finish() override {}

  // The time is the launches' alone: the barriers between a ring's steps go through the host, and would swamp it.
  rp_timing run_timed(const rp_call& call) override {
    const Algorithm algorithm = algorithm_of(call);
    const auto arrived = std::chrono::steady_clock::now();
    exchange(bootstrap, char{});
    rp_timing timing{std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - arrived).count(), 0};
    if (call.count == 0) return timing;

    Launch launch = launch_for(call);
    const uint32_t steps = algorithm == Algorithm::ring ? std::max(bootstrap.size - 1, 1) : 1;
    for (; launch.step < steps; ++launch.step) {
      launch.ticket = ticket_ = ticket_ % (kOutcomes << 24) + kOutcomes;
      all_or_none(bootstrap, [&] { timing.run_us += run_step(algorithm, launch); });
    }
    return timing;
  }

 private:
  using StatusLines = int32_t[kMaxRanks][kStatusStride];

  void make_room(uint64_t bytes) {
    if (bytes <= window_bytes_) return;
    const uint64_t size = window_size_for(bytes);
    window_bytes_ = 0;
    window_.reset();
#ifdef RANKPROOF_SIMULATED_SOC
    sim::share_through(bootstrap);
#endif
    window_ = bootstrap.size == 1 ? std::make_unique<LoneWindow>(size) : open_window(bootstrap, *npu_, size);
    all_or_none(bootstrap,
                [&] { copy_to_device(table_.get(), window_->bases.data(), bootstrap.size * sizeof(uint64_t)); });
    window_bytes_ = size;
  }

  Launch launch_for(const rp_call& call) const {
    Launch launch{};
    launch.windows = static_cast<uint64_t*>(table_.get());
    launch.workspace = static_cast<uint8_t*>(window_->workspace);
    launch.status = static_cast<int32_t*>(status_.get());
    launch.rank = bootstrap.rank;
    launch.size = bootstrap.size;
    launch.send_offset = static_cast<const std::byte*>(call.send) - allocation.start;
    launch.recv_offset = static_cast<const std::byte*>(call.recv) - allocation.start;
    launch.shard_bytes = call.count * rp_dtype_bytes(call.dtype);
    return launch;
  }

  double run_step(Algorithm algorithm, const Launch& launch) const {
    const bool ring = algorithm == Algorithm::ring;
    const uint32_t cores = ring ? 1 : launch.size;
    const double time_us = npu_->run(timeout_s, [&] { launch_all_gather(algorithm, cores, launch, npu_->stream()); });
    StatusLines lines;
    copy_to_host(lines, status_.get(), cores * sizeof lines[0]);
    for (uint32_t core = 0; core < cores; ++core) {
      check_outcome(int64_t{lines[core][0]} - launch.ticket, ring ? (launch.rank + 1) % launch.size : core);
    }
    return time_us;
  }

  std::optional<Npu> npu_;
  DeviceMemory table_, status_;
  std::unique_ptr<Window> window_;
  uint64_t window_bytes_ = 0;
  int32_t ticket_ = 0;
};

}  // namespace
}  // namespace rankproof::ascend

std::unique_ptr<rp_comm> rankproof::create_comm(const rp_bootstrap& bootstrap, const rp_options& options) {
  if (bootstrap.size > ascend::kMaxRanks) {
    fail(RP_UNSUPPORTED, "the Ascend kernels take at most ", ascend::kMaxRanks, " ranks, not ", bootstrap.size);
  }
  return std::make_unique<ascend::AscendComm>(bootstrap, options);
}
