#include <cstring>

#include "algorithms.hpp"

namespace rankproof {

Pairs::Pairs(const SharedMemory& memory, uint64_t offset, uint64_t capacity, int rank, int size) : capacity(capacity) {
  const auto queue = [&](int sender, int receiver) {
    return Queue(memory.of(sender) + offset + lane_of(sender, receiver, size) * Queue::footprint(capacity), capacity);
  };
  for (int peer = 0; peer < size; ++peer) {
    if (peer == rank) continue;
    to[peer] = queue(rank, peer);
    from[peer] = queue(peer, rank);
  }
}

// The two directions advance independently, since the peers may serve them in either order.
void staged::send_recv(Communicator& comm, const Task& task) {
  const int receiver = task.call.send_to, sender = task.call.recv_from;
  const Signature signature = task.signature(false);
  const uint64_t bytes = task.largest, piece = comm.pipeline_piece(bytes, comm.pairs.capacity);
  const uint64_t pieces = bytes ? (bytes + piece - 1) / piece : 1;
  const Stores stores = comm.stores(2 * bytes);
  uint64_t sent = receiver == RP_NO_PEER ? pieces : 0, received = sender == RP_NO_PEER ? pieces : 0;

  // In place, a piece must leave before its replacement lands.
  const auto wants_message = [&] { return received < (task.in_place ? sent : pieces); };
  const auto can_send = [&] { return sent < pieces && comm.pairs.to[receiver].has_room(); };
  const auto can_receive = [&] { return wants_message() && comm.pairs.from[sender].has_message(signature, sender); };
  while (sent < pieces || received < pieces) {
    const Event room{receiver, Event::kReleased}, message{sender, Event::kPosted};
    comm.waiter.until(sent < pieces ? room : message, wants_message() ? message : room,
                      [&] { return can_send() || can_receive(); });
    if (can_send()) {
      Queue& queue = comm.pairs.to[receiver];
      const uint64_t at = sent++ * piece;
      comm.stage(queue.payload(piece), task.send + at, part(bytes, at, piece), stores);
      queue.push(signature, comm.waiter);
    }
    if (can_receive()) {
      Queue& queue = comm.pairs.from[sender];
      const uint64_t at = received++ * piece;
      comm.copy(task.recv + at, queue.payload(piece), part(bytes, at, piece), stores);
      queue.pop(comm.waiter);
    }
  }
}

// The message is the address of the sender's buffer, which the receiver reads.
void direct::send_recv(Communicator& comm, const Task& task) {
  const int receiver = task.call.send_to, sender = task.call.recv_from;
  const Signature signature = task.signature(true);
  Windows::Address address = task.send_address;
  if (receiver != RP_NO_PEER) {
    Queue& queue = comm.pairs.to[receiver];
    comm.waiter.until({receiver, Event::kReleased}, [&] { return queue.has_room(); });
    std::memcpy(queue.payload(sizeof address), &address, sizeof address);
    queue.push(signature, comm.waiter);
  }
  if (sender != RP_NO_PEER) {
    Queue& queue = comm.pairs.from[sender];
    comm.waiter.until({sender, Event::kPosted}, [&] { return queue.has_message(signature, sender); });
    std::memcpy(&address, queue.payload(sizeof address), sizeof address);
    comm.copy(task.recv, comm.windows.resolve(sender, address), task.largest, comm.stores(2 * task.largest));
    queue.pop(comm.waiter);
  }
  if (receiver != RP_NO_PEER) {
    comm.waiter.until({receiver, Event::kReleased}, [&] { return comm.pairs.to[receiver].drained(); });
  }
}

}  // namespace rankproof
