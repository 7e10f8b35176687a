#include "runtime/hccl_comm.hpp"

#include "bootstrap.hpp"

namespace rankproof::ascend {

void check_hccl(HcclResult code, const char* action) {
  if (code != HCCL_SUCCESS) fail(RP_SYSTEM_ERROR, "cannot ", action, " (HCCL error ", int(code), ")", recent_error());
}

HcclCommunicator connect_hccl(const rp_bootstrap& bootstrap, uint64_t window_bytes) {
  HcclRootInfo root{};
  all_or_none(bootstrap, [&] {
    if (bootstrap.rank == 0) check_hccl(HcclGetRootInfo(&root), "make HCCL's root info");
  });
  root = exchange(bootstrap, root)[0];

  HcclCommConfig config;
  HcclCommConfigInit(&config);
  if (window_bytes) config.hcclBufferSize = (window_bytes - 1) / (1 << 20) + 1;
  HcclCommunicator communicator;
  all_or_none(bootstrap, [&] {
    HcclComm handle = nullptr;
    check_hccl(HcclCommInitRootInfoConfig(bootstrap.size, &root, bootstrap.rank, &config, &handle),
               "create an HCCL communicator");
    communicator.reset(handle);
  });
  return communicator;
}

}  // namespace rankproof::ascend
