// The model's SDMA constants.
#pragma once

#include <cstdint>

namespace pto::comm::sdma {

constexpr uint32_t UB_ALIGN_SIZE = 256;

}  // namespace pto::comm::sdma
