// Runs a grid on one CPU thread: each GPU thread is a fiber, which runs until it meets a barrier or has to wait.
#include <cuda_runtime.h>
#include <ucontext.h>

#include <algorithm>
#include <memory>
#include <thread>
#include <vector>

namespace cuda_model {
namespace {

constexpr size_t kStackBytes = 64 << 10;
constexpr auto kIdleSleep = std::chrono::microseconds(50);

enum class State { kReady, kPolling, kAtBarrier, kFinished };

struct Fiber {
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  State state;
  bool vote;  // its own on reaching a barrier, the block's on leaving
};

struct Block {
  unsigned index;
  Fiber* begin;
  Fiber* end;
};

thread_local ucontext_t scheduler;
thread_local Fiber* running;
thread_local const std::function<void()>* running_kernel;

void suspend(State state) {
  running->state = state;
  swapcontext(&running->context, &scheduler);
}

void run_fiber() {
  (*running_kernel)();
  running->state = State::kFinished;
}

void reset(Fiber& fiber) {
  getcontext(&fiber.context);
  fiber.context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  fiber.context.uc_link = &scheduler;
  makecontext(&fiber.context, run_fiber, 0);
  fiber.state = State::kReady;
}

// Gives each of the block's threads a turn, and returns whether any did more than poll.
bool advance(const Block& block) {
  bool progress = false, all_arrived = true, vote = false;
  blockIdx = dim3(block.index);
  for (running = block.begin; running != block.end; ++running) {
    if (running->state == State::kReady || running->state == State::kPolling) {
      threadIdx = dim3(running - block.begin);
      swapcontext(&scheduler, &running->context);
      progress |= running->state != State::kPolling;
    }
    all_arrived &= running->state == State::kAtBarrier || running->state == State::kFinished;
    vote |= running->state == State::kAtBarrier && running->vote;
  }
  for (Fiber* fiber = block.begin; all_arrived && fiber != block.end; ++fiber) {
    if (fiber->state == State::kFinished) continue;
    fiber->state = State::kReady;
    fiber->vote = vote;
  }
  return progress;
}

bool finished(const Block& block) {
  return std::all_of(block.begin, block.end, [](const Fiber& fiber) { return fiber.state == State::kFinished; });
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  constexpr unsigned kResident = kMultiprocessors * kBlocksPerMultiprocessor;
  thread_local std::vector<Fiber> fibers;
  fibers.resize(kResident * threads);
  running_kernel = &kernel;
  gridDim = dim3(blocks);

  for (unsigned first = 0; first < blocks; first += kResident) {
    std::vector<Block> wave;
    for (unsigned slot = 0; slot < std::min(kResident, blocks - first); ++slot) {
      wave.push_back({first + slot, &fibers[slot * threads], &fibers[slot * threads] + threads});
      std::for_each(wave.back().begin, wave.back().end, reset);
    }
    // CUDA promises no order among blocks, so devices differ in it, and each block gets as far as it can.
    int device = 0;
    cudaGetDevice(&device);
    if (device % 2) std::reverse(wave.begin(), wave.end());
    while (!std::all_of(wave.begin(), wave.end(), finished)) {
      bool progress = false;
      for (const Block& block : wave) {
        while (advance(block)) progress = true;
      }
      if (!progress) std::this_thread::sleep_for(kIdleSleep);
    }
  }
}

}  // namespace cuda_model

int __syncthreads_or(int vote) {
  cuda_model::running->vote = vote;
  cuda_model::suspend(cuda_model::State::kAtBarrier);
  return cuda_model::running->vote;
}

void __nanosleep(unsigned) { cuda_model::suspend(cuda_model::State::kPolling); }
