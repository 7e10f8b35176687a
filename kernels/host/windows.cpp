#include "windows.hpp"

#include "error.hpp"

namespace rankproof {

std::byte* Windows::allocate(const rp_bootstrap& bootstrap, uint64_t bytes) {
  windows_.push_back({SharedMemory(bootstrap, bytes), next_, bytes});
  next_ += bytes;
  return windows_.back().memory.of(rank_);
}

void Windows::free(const void* memory) {
  for (auto window = windows_.begin(); window != windows_.end(); ++window) {
    if (window->memory.of(rank_) != memory) continue;
    windows_.erase(window);
    return;
  }
  fail(RP_INVALID_ARGUMENT, "the memory to free is not from this communicator's rp_alloc");
}

Windows::Address Windows::address_of(const std::byte* buffer, uint64_t bytes) const {
  if (bytes == 0) return 0;
  for (const Window& window : windows_) {
    const uint64_t offset = reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(window.memory.of(rank_));
    if (offset < window.bytes && bytes <= window.bytes - offset) return window.start + offset;
  }
  fail(RP_INVALID_ARGUMENT, "a registered buffer of ", bytes, " bytes does not lie within memory from rp_alloc");
}

std::byte* Windows::resolve(int rank, Address address) const {
  if (address == 0) return nullptr;
  for (const Window& window : windows_) {
    if (address - window.start < window.bytes) return window.memory.of(rank) + (address - window.start);
  }
  fail(RP_INVALID_ARGUMENT, "rank ", rank, " passed a buffer in memory that rank ", rank_, " has freed");
}

}  // namespace rankproof
