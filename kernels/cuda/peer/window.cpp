#include "peer/window.hpp"

#include <algorithm>

#include "bootstrap.hpp"

namespace rankproof::gpu {
namespace {

struct Offer {
  uint64_t process;
  char* address;
  int device;
};

void reach_device(int ours, int theirs) {
  if (ours == theirs) return;
  const cudaError_t result = cudaDeviceEnablePeerAccess(theirs, 0);
  if (result != cudaErrorPeerAccessAlreadyEnabled) cuda_check(result, "reach a peer's GPU");
}

}  // namespace

Window::Window(const rp_bootstrap& bootstrap, const Buffer& buffer) {
  const Offer mine{process_token(), buffer.data(), buffer.device().ordinal()};
  const auto offers = exchange(bootstrap, mine);
  const auto is_foreign = [&](const Offer& offer) { return offer.process != mine.process; };

  cudaIpcMemHandle_t handle{};
  all_or_none(bootstrap, [&] {
    if (std::none_of(offers.begin(), offers.end(), is_foreign)) return;
    cuda_check(cudaIpcGetMemHandle(&handle, buffer.data()), "export memory through CUDA IPC");
  });
  const auto handles = exchange(bootstrap, handle);

  all_or_none(bootstrap, [&] {
    for (int rank = 0; rank < bootstrap.size; ++rank) {
      void* address = offers[rank].address;
      if (is_foreign(offers[rank])) {
        cuda_check(cudaIpcOpenMemHandle(&address, handles[rank], cudaIpcMemLazyEnablePeerAccess),
                   "map a peer's memory through CUDA IPC, which needs all ranks on one host");
        imports_.emplace_back(address);
      } else {
        reach_device(mine.device, offers[rank].device);
      }
      addresses_.push_back(static_cast<char*>(address));
    }
  });
}

}  // namespace rankproof::gpu
