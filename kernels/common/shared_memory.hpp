// Memory that every rank of one host maps. It has no name, so it goes with its last user, however that ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "rankproof/collectives.h"

namespace rankproof {

// One zeroed, page-aligned part per rank, at a constant stride. Ranks that are threads of one process see it at one
// address, which lets ThreadSanitizer follow them. Destroying it is local and waits for nobody.
class SharedMemory {
 public:
  SharedMemory() = default;

  // Collective. Every rank throws the same Error: RP_OUT_OF_MEMORY, RP_UNSUPPORTED for ranks on several hosts, or
  // RP_INVALID_ARGUMENT for sizes that differ.
  SharedMemory(const rp_bootstrap& bootstrap, uint64_t bytes_per_rank);

  std::byte* of(int rank) const { return mapping_.get() + rank * stride_; }
  uint64_t stride() const { return stride_; }

 private:
  std::shared_ptr<std::byte> mapping_;
  uint64_t stride_ = 0;
};

}  // namespace rankproof
