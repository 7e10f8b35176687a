// What an rp_call means for one rank.
#pragma once

#include "device_comm.hpp"

namespace rankproof {

// Refuses a call that would reach outside the communicator's buffer, or whose codes mean nothing.
void validate(const rp_comm& comm, const rp_call& call);

}  // namespace rankproof
