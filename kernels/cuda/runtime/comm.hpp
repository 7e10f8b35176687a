// What our kernels' communicator and NCCL's have in common: a GPU, and one buffer on it.
#pragma once

#include <optional>

#include "device_comm.hpp"
#include "runtime/device.hpp"

namespace rankproof::gpu {

constexpr int kMaxRanks = 64;

class GpuComm : public rp_comm {
 public:
  GpuComm(const rp_bootstrap& bootstrap, const rp_options& options);  // collective

  void use_device() override { device->use(); }
  std::byte* allocate(uint64_t bytes) override;
  void release() override;
  void copy(void* to, const void* from, uint64_t bytes, rp_direction direction) override;

  std::shared_ptr<const Device> device;
  int ranks_on_device = 1;

 protected:
  // Collective: after the buffer is allocated, and before it is freed.
  virtual void share(const Buffer&) {}
  virtual void unshare() {}

 private:
  std::optional<Buffer> buffer_;
};

// The same for ranks that are threads of one process, and for no others: a pid can repeat across containers.
uint64_t process_token();

// Loads the checker's kernels; see load_kernel.
void load_check_kernels();

}  // namespace rankproof::gpu
