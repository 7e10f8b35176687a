#pragma once

#include "rankproof/check.h"

namespace rankproof::check {

// Adds the verdict on a later part of a span, which begins at its element `position`.
static inline void add_verdict(rp_verdict& total, const rp_verdict& part, uint64_t position) {
  if (part.wrong && !total.wrong) total.first_bad = position + part.first_bad;
  total.wrong += part.wrong;
  total.digest += part.digest;
  if (part.worst_error > total.worst_error) total.worst_error = part.worst_error;
  total.dropped_nan |= part.dropped_nan;
}

}  // namespace rankproof::check
