// One rank's part of a collective, as NCCL calls.
#pragma once

#include "nccl/status.hpp"
#include "rankproof/collectives.h"
#include "runtime/device.hpp"

namespace rankproof::gpu {

// Throws RP_UNSUPPORTED, alike on every rank, for a call that NCCL cannot express.
void require_expressible(const rp_call& call);

// Only inside a group. `call` has been validated.
void enqueue(const rp_call& call, int rank, int size, ncclComm_t comm, const Device& device);

}  // namespace rankproof::gpu
