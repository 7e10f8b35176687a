// The state of a simulated vector core, during one launch.
#pragma once

#include <deque>
#include <pto/pto-inst.hpp>
#include <set>

#include "sim/model.hpp"

namespace rankproof::ascend::sim {

struct Transfer {
  Region target, source;
};

// What a session posts to. Nothing moves until a Wait.
struct Queue {
  pto::comm::DmaEngine engine;
  const Allocation* window;  // URMA's
  uint32_t peer;             // URMA's
  uint32_t sync_id;          // SDMA's
  std::deque<Transfer> in_flight = {};
  uint64_t completed = 0;
  uint64_t waited_bytes = 0;  // what SDMA has had time to move of the first transfer in flight
};

// The loads or the stores of a core. The other pipe can rely on those that it has waited for.
struct Pipe {
  uint64_t issued = 0;
  uint64_t awaited = 0;
  bool flag_set[8] = {};
  uint64_t issued_at_flag[8] = {};
};

struct Core {
  uint32_t index;
  std::set<uint32_t>& urma_peers;  // that the launch's earlier cores have used
  std::vector<std::byte> unified_buffer;
  Pipe loads = {}, stores = {};
  bool stores_visible = true;  // to a DMA engine, and to the host
  Region scratch = {};
  std::vector<Queue> queues = {};
};

// The one that is running.
Core& core();

// The bytes of a tensor, which must be flat.
Region flat(const pto::AnyTensor& tensor);

// Where a tile lies in the unified buffer.
Region place_of(const pto::AnyTile& tile);

}  // namespace rankproof::ascend::sim
