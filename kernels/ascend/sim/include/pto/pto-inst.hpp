// The model's instructions: only those that device/ uses. A broken rule stops the kernel and fails its stream.
#pragma once

#include <cstdint>
#include <functional>

#include "pto/common/pto_tile.hpp"

#define __global__
#define __gm__
#define AICORE
#ifdef REGISTER_BASE
#define PTO_URMA_SUPPORTED
#endif

#define RANKPROOF_LAUNCH(kernel, cores, stream, ...) pto::enqueue_kernel(cores, stream, [=] { kernel(__VA_ARGS__); })

enum pipe_t { PIPE_MTE2, PIPE_MTE3, PIPE_ALL };  // loads, stores, everything
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

int64_t get_block_idx();
void set_flag(pipe_t from, pipe_t to, event_t event);
void wait_flag(pipe_t from, pipe_t to, event_t event);
void pipe_barrier(pipe_t pipe);

namespace pto {

void enqueue_kernel(uint32_t cores, void* stream, std::function<void()> kernel);

void TASSIGN(AnyTile& tile, uint64_t address);
void TLOAD(AnyTile& tile, AnyTensor& source);
void TSTORE(AnyTensor& target, AnyTile& tile);

namespace comm {

enum class DmaEngine { SDMA, URMA };
enum class NotifyOp { Set = 1 };

struct Signal {
  explicit Signal(int32_t* word) : word(word) {}
  int32_t* word;
};

void TNOTIFY(Signal& signal, int32_t value, NotifyOp op);

struct AsyncSession {
  bool valid = false;
  uint32_t queue = 0;  // among the core's
};

struct AsyncEvent {
  uint64_t handle = 0;
  bool valid() const { return handle != 0; }
  bool Wait(const AsyncSession& session) const;
};

bool BuildAsyncSession(AnyTile& scratch, uint8_t* workspace, AsyncSession& session, uint32_t sync_id = 0);
bool build_urma_session(uint8_t* workspace, uint32_t peer, AsyncSession& session);
AsyncEvent post(DmaEngine engine, bool put, const AnyTensor& target, const AnyTensor& source, const AsyncSession&);

template <DmaEngine engine>
bool BuildAsyncSession(uint8_t* workspace, uint32_t peer, AsyncSession& session) {
  static_assert(engine == DmaEngine::URMA);
  return build_urma_session(workspace, peer, session);
}

template <DmaEngine engine = DmaEngine::SDMA, class Tensor>
AsyncEvent TPUT_ASYNC(Tensor& remote_target, Tensor& source, const AsyncSession& session) {
  return post(engine, true, remote_target, source, session);
}

template <DmaEngine engine = DmaEngine::SDMA, class Tensor>
AsyncEvent TGET_ASYNC(Tensor& target, Tensor& remote_source, const AsyncSession& session) {
  return post(engine, false, target, remote_source, session);
}

}  // namespace comm
}  // namespace pto
