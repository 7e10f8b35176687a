// Starting a kernel, in a form that a C++ compiler also takes.
#pragma once

#include <algorithm>

#include "runtime/device.hpp"

namespace rankproof::gpu {

#ifdef __CUDACC__
constexpr unsigned kBlockThreads = 512;
#else
constexpr unsigned kBlockThreads = 8;  // so that small cases span many tiles and blocks
#endif
constexpr int kBlocksPerSm = 2;

// Every kernel fits the same slot, half an SM. Where ranks share a GPU, the blocks of those that wait may hold a slot
// on each SM, and a larger block, even the checker's, would never start.
#define RP_KERNEL __global__ void __launch_bounds__(kBlockThreads, kBlocksPerSm)

// CUDA loads a kernel at its first launch, and may wait for the GPU to fall idle to do so. That would be timed, and
// would never end while another thread's kernel waits for this rank.
template <class... Parameters>
void load_kernel(void (*kernel)(Parameters...)) {
  cudaFuncAttributes attributes;
  cuda_check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel");
}

inline unsigned blocks_for(uint64_t items, uint64_t items_per_block, unsigned most) {
  return std::clamp<uint64_t>((items + items_per_block - 1) / items_per_block, 1, most);
}

template <class... Parameters>
void launch(const Device& device, void (*kernel)(Parameters...), unsigned blocks,
            const std::decay_t<Parameters>&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(kBlockThreads);
  config.stream = device.stream();
  cuda_check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

}  // namespace rankproof::gpu
