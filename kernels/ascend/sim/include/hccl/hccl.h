// The model's HCCL: only the calls that runtime/ makes.
#pragma once

#include <cstdint>

using HcclComm = void*;

enum HcclResult { HCCL_SUCCESS, HCCL_E_PARA };

struct HcclRootInfo {
  uint64_t token;
};

struct HcclCommConfig {
  uint32_t hcclBufferSize;  // MiB
};

inline void HcclCommConfigInit(HcclCommConfig* config) { config->hcclBufferSize = 200; }

HcclResult HcclGetRootInfo(HcclRootInfo* root);
HcclResult HcclCommInitRootInfoConfig(uint32_t size, const HcclRootInfo* root, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm);
HcclResult HcclGetCommName(HcclComm comm, char* name);
HcclResult HcclCommDestroy(HcclComm comm);
