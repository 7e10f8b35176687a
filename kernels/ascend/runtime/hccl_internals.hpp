// The parts of HCCL that hand out its windows. No installed header declares them, and a CANN release may change them.
#pragma once

#include <cstddef>

#include "runtime/hccl_comm.hpp"

extern "C" {
HcclResult HcomGetL0TopoTypeEx(const char* group, uint32_t* topology, uint32_t set_device);
HcclResult HcomGetCommHandleByGroup(const char* group, HcclComm* handle);
HcclResult HcclAllocComResourceByTiling(HcclComm handle, void* stream, void* tiling, void** device_context);
}

namespace rankproof::ascend {

constexpr uint32_t kMeshTopology = 1;

// The request for windows between all pairs of ranks.
struct Tiling {
  uint32_t version = 100;
  uint32_t groups = 1;
  uint32_t group_offset = 64;
  uint8_t unused_12[32] = {};
  uint16_t blocks = 48;
  uint8_t device_type = 4;
  uint8_t unused_47[20] = {};
  uint8_t group_version = 1;
  uint8_t unused_68[9] = {};
  uint8_t engine = 3;
  uint8_t unused_78[2] = {};
  char group_name[128] = {};
  char algorithm[128] = "BatchWrite=level0:fullmesh";
  uint32_t operation = 18;
  uint32_t unused_340 = 0;
};
static_assert(offsetof(Tiling, blocks) == 44 && offsetof(Tiling, group_version) == 67 &&
              offsetof(Tiling, engine) == 77 && offsetof(Tiling, group_name) == 80 &&
              offsetof(Tiling, operation) == 336 && sizeof(Tiling) == 344);

// The answer is a context in device memory, which starts like this.
struct ContextHead {
  uint64_t workspace;
  uint64_t workspace_bytes;
  uint32_t rank;
  uint32_t size;
  uint64_t window_bytes;
};

// On a mesh (A2), every rank's window follows the head. Otherwise (A3) only this rank's does, and each peer has an
// entry in a table, which points to a record, which holds its window.
constexpr uint64_t kPeerTableOffset = 2984;
struct PeerEntry {
  uint64_t host_record;
  uint64_t device_record;
};
struct PeerRecord {
  uint32_t rank;
  uint32_t world_rank;
  uint64_t window;
};

}  // namespace rankproof::ascend
