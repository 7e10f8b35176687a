// nccl-local: one rank's handle on NCCL, in a process that drives all the GPUs.
#include "bootstrap.hpp"
#include "nccl/clique.hpp"
#include "runtime/comm.hpp"

namespace rankproof::gpu {
namespace {

class LocalComm final : public GpuComm {
 public:
  LocalComm(const rp_bootstrap& bootstrap, const rp_options& options) : GpuComm(bootstrap, options) {
    for (const uint64_t process : exchange(bootstrap, process_token())) {
      if (process != process_token()) fail(RP_UNSUPPORTED, "the ranks of nccl-local must be threads of one process");
    }
    const auto members = exchange(bootstrap, this);
    all_or_none(bootstrap, [&] {
      if (bootstrap.rank != 0) return;
      Clique::Devices devices;
      for (const LocalComm* member : members) devices.push_back(member->device);
      const auto clique = std::make_shared<Clique>(std::move(devices), timeout_s);
      for (LocalComm* member : members) member->clique_ = clique;
    });
  }

  void start(const rp_call& call) override {
    require_expressible(call);
    clique_->submit(bootstrap.rank, call, false);
  }

  void finish() override { clique_->finish(bootstrap.rank); }

  rp_timing run_timed(const rp_call& call) override {
    require_expressible(call);
    const double wait_us = clique_->submit(bootstrap.rank, call, true);
    finish();
    return {wait_us, device->microseconds(kStarted, kFinished)};
  }

 private:
  std::shared_ptr<Clique> clique_;
};

}  // namespace
}  // namespace rankproof::gpu

std::unique_ptr<rp_comm> rankproof::create_comm(const rp_bootstrap& bootstrap, const rp_options& options) {
  return std::make_unique<gpu::LocalComm>(bootstrap, options);
}
