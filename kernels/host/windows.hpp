// Registered memory: the allocations of rp_alloc, and addresses in them that mean the same in every process.
#pragma once

#include <vector>

#include "shared_memory.hpp"

namespace rankproof {

class Windows {
 public:
  // An offset into a rank's allocations, laid end to end in the order they were made. 0 is no buffer.
  using Address = uint64_t;

  explicit Windows(int rank) : rank_(rank) {}

  std::byte* allocate(const rp_bootstrap& bootstrap, uint64_t bytes);
  void free(const void* memory);

  // Throws unless the whole buffer lies in one of this rank's allocations.
  Address address_of(const std::byte* buffer, uint64_t bytes) const;
  std::byte* resolve(int rank, Address address) const;

 private:
  struct Window {
    SharedMemory memory;
    Address start;
    uint64_t bytes;
  };

  int rank_;
  Address next_ = 1;
  std::vector<Window> windows_;
};

}  // namespace rankproof
