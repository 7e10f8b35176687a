// A5: the window is our own buffer, registered with HCCL. PTO registers it under a fixed tag and never withdraws it,
// so each window has a communicator of its own.
#include <pto/comm/async/urma/urma_workspace_manager.hpp>

#include "bootstrap.hpp"
#include "runtime/hccl_comm.hpp"
#include "runtime/window.hpp"

namespace rankproof::ascend {
namespace {

class UrmaWindow final : public Window {
 public:
  UrmaWindow(const rp_bootstrap& bootstrap, uint64_t bytes) {
    if (bytes > UINT32_MAX) fail(RP_UNSUPPORTED, "a URMA window must be under 4 GiB, and this needs ", bytes, " bytes");
    all_or_none(bootstrap, [&] { buffer_ = allocate_on_device(bytes); });
    communicator_ = connect_hccl(bootstrap, 0);
    all_or_none(bootstrap, [&] {
      if (!manager_.Init(communicator_.get(), bootstrap.rank, bootstrap.size, buffer_.get(), bytes)) {
        fail(RP_SYSTEM_ERROR, "cannot set up URMA; the log's [URMA] lines say why");
      }
      workspace = manager_.GetWorkspaceAddr();
      for (int peer = 0; peer < bootstrap.size; ++peer) {
        bases.push_back(manager_.PeerBaseAddr(peer));
        if (!bases.back()) fail(RP_SYSTEM_ERROR, "URMA did not register the window of rank ", peer);
      }
    });
  }

 private:
  // Released from the last to the first, the order that PTO's own programs use.
  HcclCommunicator communicator_;
  DeviceMemory buffer_;
  pto::comm::urma::UrmaWorkspaceManager manager_;
};

}  // namespace

std::unique_ptr<Window> open_window(const rp_bootstrap& bootstrap, const Npu&, uint64_t bytes) {
  return std::make_unique<UrmaWindow>(bootstrap, bytes);
}

}  // namespace rankproof::ascend
