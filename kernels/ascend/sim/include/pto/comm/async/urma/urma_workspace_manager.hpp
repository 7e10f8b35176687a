// The model's URMA workspace: the buffers that the ranks have registered.
#pragma once

#include <cstdint>

#include "hccl/hccl.h"

namespace pto::comm::urma {

class UrmaWorkspaceManager {
 public:
  bool Init(HcclComm comm, uint32_t rank, uint32_t size, void* buffer, uint64_t bytes);
  void* GetWorkspaceAddr() const { return window_; }
  uint64_t PeerBaseAddr(uint32_t peer) const;

 private:
  void* window_ = nullptr;
};

}  // namespace pto::comm::urma
