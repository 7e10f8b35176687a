// Device memory that the other ranks' DMA engines can reach. A build links one engine's open_window.
#pragma once

#include <vector>

#include "runtime/npu.hpp"

namespace rankproof::ascend {

struct Window {
  virtual ~Window() = default;

  std::vector<uint64_t> bases;  // where this rank sees each rank's window
  void* workspace = nullptr;    // what a kernel builds its session from
};

// Collective, for two ranks or more. Every rank throws the same Error.
std::unique_ptr<Window> open_window(const rp_bootstrap& bootstrap, const Npu& npu, uint64_t bytes);

}  // namespace rankproof::ascend
