// A2 and A3: the window is HCCL's own, which it maps on every peer.
#include <pto/comm/async/sdma/sdma_workspace_manager.hpp>

#include "bootstrap.hpp"
#include "runtime/hccl_internals.hpp"
#include "runtime/window.hpp"

namespace rankproof::ascend {
namespace {

template <class Value>
Value read_device(uint64_t address) {
  Value value;
  copy_to_host(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

uint64_t window_of(uint64_t context, bool mesh, int rank, int peer) {
  const uint64_t after_head = context + sizeof(ContextHead);
  if (mesh) return read_device<uint64_t>(after_head + peer * sizeof(uint64_t));
  if (peer == rank) return read_device<uint64_t>(after_head);
  const auto entry = read_device<PeerEntry>(context + kPeerTableOffset + peer * sizeof(PeerEntry));
  return entry.device_record ? read_device<PeerRecord>(entry.device_record).window : 0;
}

class SdmaWindow final : public Window {
 public:
  SdmaWindow(const rp_bootstrap& bootstrap, const Npu& npu, uint64_t bytes) {
    all_or_none(bootstrap, [&] {
      if (const uint64_t free = memory_use().free; bytes > free / 2) {
        fail(RP_OUT_OF_MEMORY, "HCCL takes two windows of ", bytes, " bytes, and the NPU has ", free, " free");
      }
    });
    communicator_ = connect_hccl(bootstrap, bytes);

    Tiling tiling;
    uint32_t topology = 0;
    HcclComm handle = nullptr;
    all_or_none(bootstrap, [&] {
      check_hccl(HcclGetCommName(communicator_.get(), tiling.group_name), "name the HCCL communicator");
      check_hccl(HcomGetL0TopoTypeEx(tiling.group_name, &topology, 0), "learn the topology");
      check_hccl(HcomGetCommHandleByGroup(tiling.group_name, &handle), "find the HCCL communicator");
    });
    all_or_none(bootstrap, [&] {
      void* context = nullptr;
      check_hccl(HcclAllocComResourceByTiling(handle, npu.stream(), &tiling, &context), "get HCCL's windows");
      read_bases(bootstrap, reinterpret_cast<uint64_t>(context), topology == kMeshTopology, bytes);
      if (!manager_.Init()) fail(RP_SYSTEM_ERROR, "cannot set up SDMA; the log's [SDMA] lines say why");
      workspace = manager_.GetWorkspaceAddr();
    });
  }

 private:
  void read_bases(const rp_bootstrap& bootstrap, uint64_t context, bool mesh, uint64_t bytes) {
    const auto head = read_device<ContextHead>(context);
    if (head.rank != uint32_t(bootstrap.rank) || head.size != uint32_t(bootstrap.size)) {
      fail(RP_SYSTEM_ERROR, "HCCL's context is for rank ", head.rank, " of ", head.size,
           "; this CANN release may lay it out differently");
    }
    if (head.window_bytes < bytes) {
      fail(RP_SYSTEM_ERROR, "HCCL gave a window of ", head.window_bytes, " bytes, not ", bytes,
           "; raise HCCL_BUFFSIZE");
    }
    for (int peer = 0; peer < bootstrap.size; ++peer) {
      bases.push_back(window_of(context, mesh, bootstrap.rank, peer));
      if (!bases.back()) fail(RP_SYSTEM_ERROR, "HCCL did not map the window of rank ", peer);
    }
  }

  HcclCommunicator communicator_;
  pto::comm::sdma::SdmaWorkspaceManager manager_;
};

}  // namespace

std::unique_ptr<Window> open_window(const rp_bootstrap& bootstrap, const Npu& npu, uint64_t bytes) {
  return std::make_unique<SdmaWindow>(bootstrap, npu, bytes);
}

}  // namespace rankproof::ascend
