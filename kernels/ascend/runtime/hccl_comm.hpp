// An HCCL communicator. It only connects the ranks' memory: none of HCCL's collectives runs on it, not even its
// barrier, since they stage their data in the window that holds ours.
#pragma once

#if __has_include("hccl/hccl_comm.h")
#include "hccl/hccl_comm.h"
#endif
#if __has_include("hccl/hccl.h")
#include "hccl/hccl.h"
#endif

#include "runtime/npu.hpp"

namespace rankproof::ascend {

using HcclCommunicator = Owned<HcclCommDestroy>;

void check_hccl(HcclResult code, const char* action);

// Collective. HCCL's window will hold at least `window_bytes`; 0 leaves its size to HCCL.
HcclCommunicator connect_hccl(const rp_bootstrap& bootstrap, uint64_t window_bytes);

}  // namespace rankproof::ascend
