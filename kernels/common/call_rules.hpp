// What every library holds an rp_call to.
#pragma once

#include "rankproof/collectives.h"

namespace rankproof {

constexpr uint64_t kMaxCount = uint64_t{1} << 48;  // beyond any memory, and low enough that no size overflows

inline bool reduces(int collective) {
  return collective == RP_ALL_REDUCE || collective == RP_REDUCE || collective == RP_REDUCE_SCATTER ||
         collective == RP_REDUCE_SCATTER_V;
}

}  // namespace rankproof
