#include "algorithms.hpp"

namespace rankproof::staged {
namespace {

// The piece of each shard that one step carries, when a slot holds one for each peer.
uint64_t lane_bytes(const Communicator& comm, uint64_t largest) {
  const uint64_t capacity = comm.steps.capacity();
  return largest * (comm.size - 1) <= capacity ? largest : capacity / (comm.size - 1) / kLine * kLine;
}

// The piece of an array whose slices fill those lanes.
uint64_t sliced_piece(const Communicator& comm) {
  return comm.steps.capacity() / (comm.size - 1) / kLine * kLine * comm.size;
}

// Posts a piece of each peer's shard, in that peer's lane of our slot.
template <class Layout>
void post_lanes(Communicator& comm, const std::byte* send, const Layout& shards, uint64_t at, uint64_t lane,
                Stores stores) {
  std::byte* slot = comm.steps.claim();
  for (int turn = 1; turn < comm.size; ++turn) {
    const int peer = comm.after(turn);
    if (const uint64_t bytes = part(shards.size(peer), at, lane)) {
      comm.stage(slot + (turn - 1) * lane, send + shards.start(peer) + at, bytes, stores);
    }
  }
  comm.steps.post();
}

std::byte* await_lane(Communicator& comm, int peer, uint64_t lane) {
  return comm.steps.await(peer) + lane_of(peer, comm.rank, comm.size) * lane;
}

// Says that we have overwritten our lanes in the peers' slots. Returns what waits for a peer's answer in ours.
auto signal_answers(Communicator& comm, uint64_t lane) {
  const std::byte* const answers = comm.steps.payload(comm.rank);
  comm.steps.signal();
  return [&comm, answers, lane](int peer) {
    comm.steps.await(peer);
    return answers + lane_of(comm.rank, peer, comm.size) * lane;
  };
}

// Reduces our piece and the peers', in rank order; `source` waits for a peer's and says where it is.
template <class Source>
void reduce_pieces(Communicator& comm, const Task& task, const std::byte* own, std::byte* to, uint64_t bytes,
                   Stores stores, Source source) {
  const std::byte* from[kMaxRanks];
  for (int peer = 0; peer < comm.size; ++peer) from[peer] = peer == comm.rank ? own : source(peer);
  comm.reduce(task, from, &to, 1, bytes, stores);
}

// Copies a piece of what this rank sends to itself.
void keep_own(Communicator& comm, const Task& task, uint64_t send_start, uint64_t at, uint64_t piece, Stores stores) {
  const uint64_t bytes = part(task.recv_shards.size(comm.rank), at, piece);
  if (bytes && task.recv_bytes && !task.in_place) {
    comm.copy(task.recv + task.recv_shards.start(comm.rank) + at, task.send + send_start + at, bytes, stores);
  }
}

// Copies out the piece that each peer has for us; `source` waits for it and says where it is.
template <class Layout, class Source>
void collect(Communicator& comm, std::byte* recv, const Layout& shards, uint64_t at, uint64_t piece, Stores stores,
             Source source) {
  for (int turn = 1; turn < comm.size; ++turn) {
    const int peer = comm.before(turn);
    if (const uint64_t bytes = part(shards.size(peer), at, piece)) {
      comm.copy(recv + shards.start(peer) + at, source(peer), bytes, stores);
    }
  }
}

// An all_gather's input, as the shard for every peer.
struct SameForAll {
  uint64_t bytes;

  uint64_t start(int) const { return 0; }
  uint64_t size(int) const { return bytes; }
};

// Sends each peer its shard in pieces, and calls `take(at, piece, source)` for those that come to us. Where ranks
// trade, every other piece goes back in the lane that the last one came in, whose lines its writer then already holds.
template <class Layout, class Take>
void exchange(Communicator& comm, const Task& task, const Layout& shards, Stores stores, Take take) {
  Steps& steps = comm.steps;
  const bool trades = task.largest >= comm.tuning.trade_from && task.call.collective != RP_SCATTER;
  const uint64_t lane =
      lane_bytes(comm, trades ? std::min(Slices(2, task.largest).size(0), comm.tuning.traded_piece) : task.largest);
  for (uint64_t at = 0; at < task.largest; at += lane) {
    steps.begin(lane * (comm.size - 1));
    if (task.send_bytes || trades) post_lanes(comm, task.send, shards, at, lane, stores);
    take(at, lane, [&](int peer) { return await_lane(comm, peer, lane); });
    if (trades && at + lane < task.largest) {
      at += lane;
      for (int turn = 1; turn < comm.size; ++turn) {
        const int peer = comm.before(turn);
        std::byte* const theirs = await_lane(comm, peer, lane);
        if (const uint64_t bytes = part(shards.size(peer), at, lane))
          comm.stage(theirs, task.send + shards.start(peer) + at, bytes, stores);
      }
      take(at, lane, signal_answers(comm, lane));
    }
    steps.release();
  }
}

}  // namespace

void get(Communicator& comm, const Task& task) {
  Steps& steps = comm.steps;
  const bool one_way = task.call.collective == RP_BROADCAST || task.call.collective == RP_GATHER;
  const uint64_t piece =
      one_way ? comm.pipeline_piece(task.largest, steps.capacity()) : std::min(task.largest, steps.capacity());
  const Stores stores = comm.stores(task);
  const bool posts = task.call.collective != RP_GATHER || comm.rank != task.call.root;
  const bool keeps = task.recv_bytes && !task.in_place;
  const bool fused = posts && comm.tuning.write_prefetch && task.largest >= comm.tuning.fuse_from;
  for (uint64_t at = 0; at < task.largest; at += piece) {
    steps.begin(piece);
    const uint64_t bytes = part(task.send_bytes, at, piece);
    if (bytes && fused) {
      std::byte* const to[] = {steps.claim(), keeps ? task.recv + task.recv_shards.start(comm.rank) + at : nullptr};
      comm.unit.copy(task.send + at, outputs_for(Stores::kPrefetched, to, 1 + keeps), bytes);
      steps.post();
    } else {
      if (bytes && posts) {
        std::byte* const slot = steps.claim();
        if (bytes >= comm.tuning.probe_from) {
          comm.slot_writer.write(comm.unit, slot, task.send + at, bytes);
        } else {
          copy_for_peer(slot, task.send + at, bytes);
        }
        steps.post();
      }
      keep_own(comm, task, 0, at, piece, stores);
    }
    if (task.recv_bytes) {
      collect(comm, task.recv, task.recv_shards, at, piece, stores, [&](int peer) { return steps.await(peer); });
    }
    steps.release();
  }
}

void put(Communicator& comm, const Task& task) {
  Steps& steps = comm.steps;
  const uint64_t lane = lane_bytes(comm, task.largest);
  const Stores stores = comm.stores(task);
  for (uint64_t at = 0; at < task.largest; at += lane) {
    steps.begin(lane * (comm.size - 1));
    const std::byte* inbox = steps.claim();
    const uint64_t bytes = part(task.send_bytes, at, lane);
    for (int turn = 1; bytes && turn < comm.size; ++turn) {
      const int peer = comm.after(turn);
      comm.stage(steps.payload(peer) + lane_of(peer, comm.rank, comm.size) * lane, task.send + at, bytes, stores);
    }
    steps.post();
    keep_own(comm, task, 0, at, lane, stores);
    collect(comm, task.recv, task.recv_shards, at, lane, stores, [&](int peer) {
      steps.await(peer);
      return inbox + lane_of(comm.rank, peer, comm.size) * lane;
    });
    steps.release();
  }
}

void ring(Communicator& comm, const Task& task) {
  Steps& steps = comm.steps;
  const Shards& shards = task.recv_shards;
  const uint64_t piece = std::min(task.largest, steps.capacity());
  for (uint64_t at = 0; at < task.largest; at += piece) {
    keep_own(comm, task, 0, at, piece, Stores::kMoved);
    for (int turn = 0; turn < comm.size - 1; ++turn) {
      const int leaving = comm.before(turn), arriving = comm.before(turn + 1);
      steps.begin(piece);
      if (const uint64_t bytes = part(shards.size(leaving), at, piece)) {
        copy_for_peer(steps.claim(), task.recv + shards.start(leaving) + at, bytes);
        steps.post();
      }
      if (const uint64_t bytes = part(shards.size(arriving), at, piece)) {
        comm.copy(task.recv + shards.start(arriving) + at, steps.await(comm.before(1)), bytes);
      }
      steps.release();
    }
  }
}

void deal(Communicator& comm, const Task& task) {
  const Stores stores = comm.stores(task);
  const auto deal_out = [&](const auto& shards) {
    exchange(comm, task, shards, stores, [&](uint64_t at, uint64_t piece, auto source) {
      keep_own(comm, task, shards.start(comm.rank), at, piece, stores);
      collect(comm, task.recv, task.recv_shards, at, piece, stores, source);
    });
  };
  const bool gathers = task.call.collective == RP_ALL_GATHER || task.call.collective == RP_ALL_GATHER_V;
  gathers ? deal_out(SameForAll{task.send_bytes}) : deal_out(task.send_shards);
}

void reduce_scatter(Communicator& comm, const Task& task) {
  const Stores stores = comm.stores(task);
  exchange(comm, task, task.send_shards, stores, [&](uint64_t at, uint64_t piece, auto source) {
    if (const uint64_t bytes = part(task.recv_bytes, at, piece)) {
      reduce_pieces(comm, task, task.send + task.send_shards.start(comm.rank) + at, task.recv + at, bytes, stores,
                    source);
    }
  });
}

void one_shot(Communicator& comm, const Task& task) {
  Steps& steps = comm.steps;
  const bool to_root = task.call.collective == RP_REDUCE;
  const Stores stores = comm.stores(task);
  const uint64_t piece =
      to_root ? comm.pipeline_piece(task.largest, steps.capacity()) : std::min(task.largest, steps.capacity());
  for (uint64_t at = 0; at < task.largest; at += piece) {
    const uint64_t bytes = part(task.largest, at, piece);
    steps.begin(piece);
    if (!to_root || comm.rank != task.call.root) {
      comm.stage(steps.claim(), task.send + at, bytes, stores);
      steps.post();
    }
    if (task.recv_bytes) {
      reduce_pieces(comm, task, task.send + at, task.recv + at, bytes, stores,
                    [&](int peer) { return steps.await(peer); });
    }
    steps.release();
  }
}

void two_shot(Communicator& comm, const Task& task) {
  Steps& steps = comm.steps;
  const uint64_t piece = sliced_piece(comm);
  const Stores stores = comm.stores(task);
  for (uint64_t at = 0; at < task.largest; at += piece) {
    const Slices slices(comm.size, part(task.largest, at, piece));
    const uint64_t lane = slices.size(0), own = at + slices.start(comm.rank), bytes = slices.size(comm.rank);
    std::byte* reduced = task.recv_bytes && !streams(stores) ? task.recv + own : comm.scratch.data();
    steps.begin(lane * (comm.size - 1));
    post_lanes(comm, task.send + at, slices, 0, lane, stores);
    reduce_pieces(comm, task, task.send + own, reduced, bytes, Stores::kMoved,
                  [&](int peer) { return await_lane(comm, peer, lane); });

    steps.begin(lane);
    copy_for_peer(steps.claim(), reduced, bytes);
    steps.post();
    if (task.recv_bytes && streams(stores)) comm.copy(task.recv + own, reduced, bytes, stores);
    if (task.recv_bytes) {
      collect(comm, task.recv + at, slices, 0, lane, stores, [&](int peer) { return steps.await(peer); });
    }
    steps.release();
  }
}

// A rank overwrites its lane of each peer's slot with the result, so a line changes cores twice and not four times.
void two_shot_in_lanes(Communicator& comm, const Task& task) {
  Steps& steps = comm.steps;
  const uint64_t piece = sliced_piece(comm);
  const Stores stores = comm.stores(task);
  for (uint64_t at = 0; at < task.largest; at += piece) {
    const Slices slices(comm.size, part(task.largest, at, piece));
    const uint64_t lane = slices.size(0), own = at + slices.start(comm.rank);
    steps.begin(lane * (comm.size - 1));
    post_lanes(comm, task.send + at, slices, 0, lane, stores);

    const std::byte* from[kMaxRanks];
    std::byte* to[kMaxRanks];
    int outputs = 0;
    from[comm.rank] = task.send + own;
    if (task.recv_bytes) to[outputs++] = task.recv + own;
    for (int turn = 1; turn < comm.size; ++turn) {
      const int peer = comm.before(turn);
      std::byte* const theirs = await_lane(comm, peer, lane);
      from[peer] = theirs;
      if (task.call.collective != RP_REDUCE || peer == task.call.root) to[outputs++] = theirs;
    }
    reduce_into(task.reduce, comm.inputs(from, stores), outputs_for(Stores::kPrefetched, to, outputs),
                slices.size(comm.rank));

    const auto answer_of = signal_answers(comm, lane);
    if (task.recv_bytes) collect(comm, task.recv + at, slices, 0, lane, stores, answer_of);
    steps.release();
  }
}

}  // namespace rankproof::staged
