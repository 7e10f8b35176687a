// Launches, tiles and the flags between a core's pipes. Cores run one after another, since none waits for another.
#include "sim/core.hpp"

#include <cstring>

namespace rankproof::ascend::sim {
namespace {

#ifdef PTO_URMA_SUPPORTED
constexpr uint64_t kUnifiedBufferBytes = 256 << 10;
#else
constexpr uint64_t kUnifiedBufferBytes = 192 << 10;
#endif

thread_local Core* running_core;

void check_exit(const Core& done) {
  for (const Queue& queue : done.queues) require(queue.in_flight.empty(), "it ended with no Wait for a transfer");
  for (const Pipe& pipe : {done.loads, done.stores}) {
    for (const bool set : pipe.flag_set) require(!set, "it ended with a flag still set");
  }
  require(done.stores_visible, "it ended with no pipe_barrier after a TSTORE");
}

void run_cores(uint32_t cores, const std::function<void()>& kernel) {
  std::set<uint32_t> urma_peers;
  for (uint32_t index = 0; index < cores; ++index) {
    Core state{index, urma_peers, std::vector<std::byte>(kUnifiedBufferBytes)};
    running_core = &state;
    const int32_t status = guarded([&] {
      kernel();
      check_exit(state);
    });
    running_core = nullptr;
    require(status == RP_OK, "core ", index, " broke a rule: ", last_error());
    for (const Queue& queue : state.queues) {
      if (queue.engine == pto::comm::DmaEngine::URMA) urma_peers.insert(queue.peer);
    }
  }
}

Pipe& signalling_pipe(pipe_t from, pipe_t to) {
  require(from != to && from != PIPE_ALL && to != PIPE_ALL, "the model has flags only between loads and stores");
  return from == PIPE_MTE2 ? core().loads : core().stores;
}

// What a TLOAD or TSTORE touches in device memory.
Region memory_side(const pto::AnyTile& tile, const pto::AnyTensor& tensor) {
  const Region memory = flat(tensor), place = place_of(tile), scratch = core().scratch;
  require(memory.bytes == tile.valid_bytes && memory.bytes <= tile.bytes, "a tile and its tensor differ in length");
  require(device().find(memory.start, memory.bytes), "a tile's tensor is not in this device's memory");
  require(!scratch.holds(place.start, 1) && !place.holds(scratch.start, 1), "a tile overlaps the SDMA scratch tile");
  return memory;
}

}  // namespace

Core& core() { return *running_core; }

Region flat(const pto::AnyTensor& tensor) {
  using Five = std::array<int64_t, 5>;
  const int64_t count = tensor.shape.values[4];
  require(tensor.shape.values == Five{1, 1, 1, 1, count} && tensor.stride.values == Five{count, count, count, count, 1},
          "a tensor is not flat");
  require(count >= 0 && count <= INT32_MAX, "a tensor has ", count, " elements, and PTO counts them in an int");
  return {static_cast<std::byte*>(tensor.start), count * tensor.element_bytes};
}

Region place_of(const pto::AnyTile& tile) {
  require(tile.address != UINT64_MAX, "a tile is used before its TASSIGN");
  return {core().unified_buffer.data() + tile.address, tile.bytes};
}

}  // namespace rankproof::ascend::sim

namespace sim = rankproof::ascend::sim;

int64_t get_block_idx() { return sim::core().index; }

void set_flag(pipe_t from, pipe_t to, event_t event) {
  sim::Pipe& pipe = sim::signalling_pipe(from, to);
  sim::require(!pipe.flag_set[event], "event ", event, " is set twice with no wait between");
  pipe.flag_set[event] = true;
  pipe.issued_at_flag[event] = pipe.issued;
}

void wait_flag(pipe_t from, pipe_t to, event_t event) {
  sim::Pipe& pipe = sim::signalling_pipe(from, to);
  sim::require(pipe.flag_set[event], "it waits for event ", event, ", which nothing has set");
  pipe.flag_set[event] = false;
  pipe.awaited = std::max(pipe.awaited, pipe.issued_at_flag[event]);
}

void pipe_barrier(pipe_t pipe) {
  if (pipe != PIPE_ALL) return;
  sim::Core& core = sim::core();
  core.loads.awaited = core.loads.issued;
  core.stores.awaited = core.stores.issued;
  core.stores_visible = true;
}

void pto::enqueue_kernel(uint32_t cores, void* stream, std::function<void()> kernel) {
  static_cast<sim::Stream*>(stream)->push_back([=] { sim::run_cores(cores, kernel); });
}

void pto::TASSIGN(AnyTile& tile, uint64_t address) {
  sim::require(address % 32 == 0, "a tile's address is not a multiple of 32");
  sim::require(address + tile.bytes <= sim::kUnifiedBufferBytes, "a tile ends past the unified buffer");
  tile.address = address;
}

void pto::TLOAD(AnyTile& tile, AnyTensor& source) {
  sim::Core& core = sim::core();
  const rankproof::Region memory = sim::memory_side(tile, source);
  sim::require(core.stores.awaited == core.stores.issued, "a TLOAD does not wait for the TSTORE before it");
  std::memcpy(sim::place_of(tile).start, memory.start, memory.bytes);
  ++core.loads.issued;
}

void pto::TSTORE(AnyTensor& target, AnyTile& tile) {
  sim::Core& core = sim::core();
  const rankproof::Region memory = sim::memory_side(tile, target);
  sim::require(core.loads.awaited == core.loads.issued, "a TSTORE does not wait for the TLOAD before it");
  std::memcpy(memory.start, sim::place_of(tile).start, memory.bytes);
  ++core.stores.issued;
  core.stores_visible = false;
}

void pto::comm::TNOTIFY(Signal& signal, int32_t value, NotifyOp) {
  sim::require(sim::device().find(signal.word, sizeof value), "a signal is not in this device's memory");
  *signal.word = value;
}
