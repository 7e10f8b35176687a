#include <cstring>
#include <future>
#include <vector>

#include "algorithms.hpp"

namespace rankproof::direct {
namespace {

// Every rank's buffers. Once made, all ranks have entered the call, so their inputs are ready and their outputs free.
// Peers may use ours until a barrier says that they have finished.
struct Buffers {
  Buffers(Communicator& comm, const Task& task) {
    Steps& steps = comm.steps;
    Windows::Address addresses[] = {task.send_address, task.recv_address};
    steps.begin(sizeof addresses);
    std::memcpy(steps.claim(), addresses, sizeof addresses);
    steps.post();
    send[comm.rank] = task.send;
    recv[comm.rank] = task.recv;
    for (int turn = 1; turn < comm.size; ++turn) {
      const int peer = comm.after(turn);
      std::memcpy(addresses, steps.await(peer), sizeof addresses);
      send[peer] = comm.windows.resolve(peer, addresses[0]);
      recv[peer] = comm.windows.resolve(peer, addresses[1]);
    }
    steps.release();
  }

  // Moves every input on by `at`.
  const std::byte* const* inputs(const Communicator& comm, uint64_t at) {
    for (int rank = 0; rank < comm.size; ++rank) send[rank] += at;
    return send;
  }

  const std::byte* send[kMaxRanks];
  std::byte* recv[kMaxRanks];
};

// Calls work(first, end) on ranges that cover the turns, each on its own thread where a turn's bytes repay one.
template <class Work>
void spread(const Communicator& comm, int first, int end, uint64_t bytes, const Work& work) {
  const int threads = bytes >= comm.tuning.thread_from ? std::min(comm.threads, end - first) : 1;
  if (threads <= 1) return work(first, end);
  const auto bound = [&](int thread) { return first + (end - first) * thread / threads; };
  std::vector<std::future<void>> helpers;
  for (int thread = 1; thread < threads; ++thread) {
    helpers.push_back(std::async(std::launch::async, work, bound(thread), bound(thread + 1)));
  }
  work(first, bound(1));
}

void send_out(const Communicator& comm, const Task& task, const std::byte* from, std::byte* const* to, int outputs,
              uint64_t bytes) {
  if (outputs) copy_for_peers(comm.unit, from, outputs_for(comm.stores(task), to, outputs), bytes);
}

// Fills our output from all ranks' inputs, which it reads from `at`.
void reduce_for_self(Communicator& comm, const Task& task, uint64_t at) {
  Buffers buffers(comm, task);
  comm.reduce(task, buffers.inputs(comm, at), &task.recv, 1, task.recv_bytes, comm.stores(task));
  comm.steps.barrier();
}

}  // namespace

void get(Communicator& comm, const Task& task) {
  const Buffers buffers(comm, task);
  spread(comm, task.in_place, comm.size, task.largest, [&](int first, int end) {
    for (int turn = first; turn < end; ++turn) {
      const int peer = comm.before(turn);
      comm.copy(task.recv + task.recv_shards.start(peer), buffers.send[peer], task.recv_shards.size(peer),
                comm.stores(task));
    }
  });
  comm.steps.barrier();
}

// Also serves gather, where only the root has an output.
void put(Communicator& comm, const Task& task) {
  const Buffers buffers(comm, task);
  std::byte* to[kMaxRanks];
  int outputs = 0;
  for (int turn = task.in_place; task.send_bytes && turn < comm.size; ++turn) {
    const int peer = comm.after(turn);
    if (task.call.collective == RP_GATHER && peer != task.call.root) continue;
    to[outputs++] = buffers.recv[peer] + task.recv_shards.start(comm.rank);
  }
  spread(comm, 0, outputs, task.send_bytes,
         [&](int first, int end) { send_out(comm, task, task.send, to + first, end - first, task.send_bytes); });
  comm.steps.barrier();
}

// Needs no closing barrier: only the rank before us touches our buffers, and its last message says it has finished.
void ring(Communicator& comm, const Task& task) {
  const Buffers buffers(comm, task);
  const Shards& shards = task.recv_shards;
  if (!task.in_place) comm.copy(task.recv + shards.start(comm.rank), task.send, task.send_bytes);
  for (int turn = 0; turn < comm.size - 1; ++turn) {
    const uint64_t at = shards.start(comm.before(turn));
    std::byte* const to = buffers.recv[comm.after(1)] + at;
    send_out(comm, task, task.recv + at, &to, 1, shards.size(comm.before(turn)));
    comm.steps.signal();
    comm.steps.await(comm.before(1));
    comm.steps.release();
  }
}

// Each rank carries one slice from the root to everyone, so the root's core works too.
void broadcast(Communicator& comm, const Task& task) {
  const Buffers buffers(comm, task);
  const Slices slices(comm.size, task.largest);
  const uint64_t at = slices.start(comm.rank);
  const std::byte* from = buffers.send[task.call.root] + at;
  std::byte* to[kMaxRanks];
  int outputs = 0;
  for (int turn = 0; turn < comm.size; ++turn) {
    if (std::byte* output = buffers.recv[comm.after(turn)] + at; output != from) to[outputs++] = output;
  }
  send_out(comm, task, from, to, outputs, slices.size(comm.rank));
  comm.steps.barrier();
}

void scatter(Communicator& comm, const Task& task) {
  const Buffers buffers(comm, task);
  const std::byte* from = buffers.send[task.call.root] + comm.rank * task.largest;
  if (from != task.recv) comm.copy(task.recv, from, task.largest, comm.stores(task));
  comm.steps.barrier();
}

void all_to_all(Communicator& comm, const Task& task) {
  const Buffers buffers(comm, task);
  for (int turn = 0; turn < comm.size; ++turn) {
    const int peer = comm.after(turn);
    const uint64_t at = task.call.collective == RP_ALL_TO_ALL_V ? task.start_at_peer[peer] : comm.rank * task.largest;
    std::byte* const to = buffers.recv[peer] + at;
    send_out(comm, task, task.send + task.send_shards.start(peer), &to, 1, task.send_shards.size(peer));
  }
  comm.steps.barrier();
}

void reduce_scatter(Communicator& comm, const Task& task) {
  reduce_for_self(comm, task, task.send_shards.start(comm.rank));
}

void one_shot(Communicator& comm, const Task& task) { reduce_for_self(comm, task, 0); }

// The second shot is fused with the first: a slice goes to every output as it is reduced. Also serves reduce.
void two_shot(Communicator& comm, const Task& task) {
  Buffers buffers(comm, task);
  const Slices slices(comm.size, task.largest);
  std::byte* to[kMaxRanks];
  int outputs = 0;
  for (int turn = 0; turn < comm.size; ++turn) {
    const int peer = comm.after(turn);
    if (task.call.collective == RP_REDUCE && peer != task.call.root) continue;
    to[outputs++] = buffers.recv[peer] + slices.start(comm.rank);
  }
  comm.reduce(task, buffers.inputs(comm, slices.start(comm.rank)), to, outputs, slices.size(comm.rank),
              comm.stores(task));
  comm.steps.barrier();
}

}  // namespace rankproof::direct
