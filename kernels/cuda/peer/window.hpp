// Every rank's buffer, mapped into this rank.
#pragma once

#include <vector>

#include "runtime/comm.hpp"

namespace rankproof::gpu {

// Other processes' buffers come through CUDA IPC; those of threads of this process are used directly. Making one is
// collective, and destroying it is local.
class Window {
 public:
  Window(const rp_bootstrap& bootstrap, const Buffer& buffer);

  char* of(int rank) const { return addresses_[rank]; }

 private:
  std::vector<char*> addresses_;
  std::vector<Owned<void*, cudaIpcCloseMemHandle>> imports_;
};

}  // namespace rankproof::gpu
