// What a library on the CUDA runtime adds to api.cpp, which checks every argument first.
#pragma once

#include <optional>

#include "rankproof/collectives.h"
#include "runtime/device.hpp"

struct rp_comm {
  rp_comm(const rp_bootstrap& bootstrap, const rp_options& options);  // collective
  virtual ~rp_comm() = default;

  virtual void start(const rp_call& call) = 0;
  virtual void finish() = 0;
  virtual rp_timing run_timed(const rp_call& call) = 0;

  // Collective: after the buffer is allocated, and before it is freed.
  virtual void share_buffer() {}
  virtual void unshare_buffer() {}

  const rp_bootstrap bootstrap;
  const double timeout_s;
  std::shared_ptr<const rankproof::gpu::Device> device;
  std::optional<rankproof::gpu::Buffer> buffer;
  std::string description;
  bool timed_out = false;
};

namespace rankproof::gpu {

constexpr int kMaxRanks = 64;

std::unique_ptr<rp_comm> create_comm(const rp_bootstrap& bootstrap, const rp_options& options);

// The same for ranks that are threads of one process, and for no others: a pid can repeat across containers.
uint64_t process_token();

// Loads the checker's kernels; see load_kernel.
void load_check_kernels();

}  // namespace rankproof::gpu
