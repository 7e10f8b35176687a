// Typed use of the bootstrap callbacks.
#pragma once

#include <type_traits>
#include <vector>

#include "error.hpp"
#include "rankproof/collectives.h"

namespace rankproof {

// Every rank's value, in rank order.
template <class Value>
std::vector<Value> exchange(const rp_bootstrap& bootstrap, const Value& mine) {
  static_assert(std::is_trivially_copyable_v<Value>);
  std::vector<Value> all(bootstrap.size);
  if (bootstrap.all_gather(bootstrap.context, &mine, all.data(), sizeof(Value)) != 0) {
    fail(RP_SYSTEM_ERROR, "the bootstrap all_gather failed");
  }
  return all;
}

// Runs a local step on every rank. If it throws on any, all throw the first such rank's error.
template <class Step>
void all_or_none(const rp_bootstrap& bootstrap, Step&& step) {
  struct Outcome {
    int32_t status;
    char message[252];
  } mine{guarded(step), {}};
  if (mine.status != RP_OK) last_error().copy(mine.message, sizeof mine.message - 1);
  const auto outcomes = exchange(bootstrap, mine);
  for (int rank = 0; rank < bootstrap.size; ++rank) {
    const Outcome& outcome = outcomes[rank];
    if (outcome.status != RP_OK) fail(rp_status(outcome.status), "rank ", rank, ": ", outcome.message);
  }
}

}  // namespace rankproof
