// The checker's loops are built once for each vector unit, and check.cpp takes the widest that the processor has.
#pragma once

#include "rankproof/check.h"

namespace rankproof::check {

struct VectorUnit {
  void (*write)(const rp_data&, const rp_span&, unsigned char* buffer, unsigned char flipped_bits);
  rp_verdict (*verify)(const rp_data&, const rp_span&, unsigned char* buffer);
};

extern const VectorUnit portable, avx2, avx512;

}  // namespace rankproof::check
