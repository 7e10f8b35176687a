// The two DMA engines. What PTO refuses is refused in the same way; what it leaves undefined breaks a rule.
#include <cstring>

#include "sim/core.hpp"

namespace rankproof::ascend::sim {
namespace {

using pto::comm::AsyncSession;
using pto::comm::DmaEngine;

constexpr uint32_t kSdmaChannels = 48;
constexpr uint64_t kSdmaMostBytes = uint64_t{2047} << 20;
constexpr uint64_t kUrmaMostBytes = uint64_t{256} << 20;
constexpr uint64_t kSdmaBytesPerWait = uint64_t{64} << 20;  // then Wait gives up, and has to be called again

bool open_queue(AsyncSession& session, Queue queue) {
  for (const Queue& earlier : core().queues) {
    const bool same_channel = queue.engine == DmaEngine::SDMA || earlier.peer == queue.peer;
    require(!same_channel || earlier.in_flight.empty(), "a session is built on a channel that has not been drained");
  }
  session.queue = core().queues.size();
  core().queues.push_back(std::move(queue));
  return session.valid = true;
}

// SDMA rings its doorbell through a store-to-load event.
void require_free_event(uint32_t sync_id) {
  require(!core().stores.flag_set[sync_id], "SDMA's sync id ", sync_id, " is an event that is still set");
}

void check_sdma(const Queue& queue, Region local, Region remote) {
  require_free_event(queue.sync_id);
  require(device().find(local.start, local.bytes), "the local range is not in this device's memory");
  for (const Allocation& window : device().allocations) {
    for (const Region& part : window.parts) {
      if (part.holds(remote.start, remote.bytes)) return;
    }
  }
  require(false, "the remote range is in no rank's window");
}

void check_urma(const Queue& queue, Region local, Region remote) {
  const Allocation& window = *queue.window;
  require(local.bytes > 0 && local.bytes <= kUrmaMostBytes, "URMA moves 1 byte to 256 MiB a post, not ", local.bytes);
  require(queue.peer < window.parts.size() && int(queue.peer) != window.rank, "URMA has no queue to rank ", queue.peer);
  require(!core().urma_peers.count(queue.peer), "two cores use the URMA queue to rank ", queue.peer);
  require(window.own.holds(local.start, local.bytes), "the local range is not in the registered buffer");
  require(window.parts[queue.peer].holds(remote.start, remote.bytes), "the session is with rank ", queue.peer,
          ", which does not own the remote range");
}

}  // namespace
}  // namespace rankproof::ascend::sim

namespace pto::comm {

namespace sim = rankproof::ascend::sim;

bool BuildAsyncSession(AnyTile& scratch, uint8_t* workspace, AsyncSession& session, uint32_t sync_id) {
  sim::Core& core = sim::core();
  core.scratch = sim::place_of(scratch);
  if (!workspace || sync_id > EVENT_ID7 || core.index >= sim::kSdmaChannels) return session.valid = false;
  sim::require_free_event(sync_id);
  return sim::open_queue(session, {DmaEngine::SDMA, nullptr, 0, sync_id});
}

bool build_urma_session(uint8_t* workspace, uint32_t peer, AsyncSession& session) {
  if (!workspace) return session.valid = false;
  return sim::open_queue(session, {DmaEngine::URMA, reinterpret_cast<sim::Allocation*>(workspace), peer, 0});
}

AsyncEvent post(DmaEngine engine, bool put, const AnyTensor& target, const AnyTensor& source,
                const AsyncSession& session) {
  sim::Transfer transfer{sim::flat(target), sim::flat(source)};
  const uint64_t bytes = transfer.source.bytes;
  if (engine == DmaEngine::SDMA && (!session.valid || bytes == 0 || bytes > sim::kSdmaMostBytes)) return {};
  sim::require(session.valid, "a transfer is posted with no session");
  sim::Queue& queue = sim::core().queues[session.queue];
  sim::require(queue.engine == engine, "a transfer is posted to the other engine's session");
  sim::require(transfer.target.bytes >= bytes, "a transfer's target is shorter than its source");
  sim::require(sim::core().stores_visible, "a transfer is posted with no pipe_barrier after a TSTORE");
  transfer.target.bytes = bytes;
  const auto check = engine == DmaEngine::SDMA ? sim::check_sdma : sim::check_urma;
  check(queue, put ? transfer.source : transfer.target, put ? transfer.target : transfer.source);
  queue.in_flight.push_back(transfer);
  return {queue.completed + queue.in_flight.size()};
}

bool AsyncEvent::Wait(const AsyncSession& session) const {
  if (handle == 0) return true;
  sim::require(session.valid, "a Wait has no session");
  sim::Queue& queue = sim::core().queues[session.queue];
  sim::require(handle <= queue.completed + queue.in_flight.size(), "a Wait is for another session's transfer");
  queue.waited_bytes += sim::kSdmaBytesPerWait;
  for (; queue.completed < handle; ++queue.completed, queue.in_flight.pop_front()) {
    const auto [target, source] = queue.in_flight.front();
    if (queue.engine == DmaEngine::SDMA && source.bytes > queue.waited_bytes) return false;
    std::memmove(target.start, source.start, source.bytes);
  }
  queue.waited_bytes = 0;
  return true;
}

}  // namespace pto::comm
