#include <cstring>

#include "algorithms.hpp"
#include "bootstrap.hpp"

namespace rankproof {
namespace {

constexpr uint64_t kStepsOffset = sizeof(Bell);  // every part has room for the bell; rank 0's is the one in use
constexpr uint64_t kNever = UINT64_MAX;

uint64_t pairs_offset(const Tuning& tuning) { return kStepsOffset + Steps::footprint(tuning.step_capacity); }

// Rank 0's caches and the tightest options decide, since ranks that chose differently would not understand each other.
Tuning agree_on_tuning(const rp_bootstrap& bootstrap, const rp_options& options) {
  all_or_none(bootstrap, [&] {
    if (!(options.timeout_s > 0)) fail(RP_INVALID_ARGUMENT, "the timeout must be above 0 s, not ", options.timeout_s);
    if (options.threads < 0) fail(RP_INVALID_ARGUMENT, "the thread count cannot be ", options.threads);
    pick_vector_unit();
  });
  struct Offer {
    Caches caches;
    Maker maker;
    uint64_t staging_bytes, threads;
  };
  const Offer ours{read_caches(), read_maker(), options.staging_bytes, uint64_t(options.threads)};
  const auto offers = exchange(bootstrap, ours);
  const Caches caches = offers[0].caches;
  uint64_t staging = 0;
  bool crowded = false;
  for (const Offer& offer : offers) {
    if (offer.staging_bytes && (!staging || offer.staging_bytes < staging)) staging = offer.staging_bytes;
    crowded |= offer.threads == 0;
  }
  if (!staging) staging = std::clamp<uint64_t>(2 * caches.second, 2 << 20, 8 << 20);

  const uint64_t peers = std::max(bootstrap.size - 1, 1);
  const uint64_t overhead = kStepsOffset + (2 + peers) * kLine, half = (std::max(staging, overhead) - overhead) / 2;
  Tuning tuning;
  tuning.step_capacity = Slots::capacity_for(half, (peers + 1) * kLine);
  tuning.pair_capacity = Slots::capacity_for(half / peers, kLine);
  // Where ranks share cores, a round of flags costs context switches rather than a cache miss.
  tuning.direct_from = crowded ? caches.first : caches.first / 8;
  tuning.two_shot_from = crowded ? 4 * caches.first / bootstrap.size : caches.first / (peers * peers);
  tuning.smallest_piece = crowded ? tuning.step_capacity : caches.first / 8 / kLine * kLine;
  tuning.stream_from = caches.last;
  tuning.thread_from = caches.second;
  tuning.write_prefetch = offers[0].maker != Maker::kOther;
  tuning.answer_in_lanes = !crowded;
  tuning.prefetch_from = 4 * caches.second;
  tuning.fuse_from = caches.first;
  tuning.slot_prefetch = offers[0].maker == Maker::kIntel && !crowded ? caches.first / 4 : 0;
  tuning.trade_from = tuning.probe_from = kNever;
  tuning.traded_piece = caches.second / 8 / kLine * kLine;
  if (offers[0].maker == Maker::kAmd) {
    tuning.fuse_from = kNever;
    if (!crowded) {
      tuning.prefetch_from = 2 * caches.second;
      tuning.smallest_piece = caches.first / 2 / kLine * kLine;
      tuning.two_shot_from = std::min(tuning.two_shot_from, caches.first / 16);
      tuning.trade_from = tuning.probe_from = caches.first / 8;
    }
  }
  return tuning;
}

Algorithm* pick_all_gather(const Communicator& comm, const Task& task, bool direct) {
  switch (task.call.algorithm) {
    case RP_PUT: return direct ? direct::put : staged::put;
    case RP_GET: return direct ? direct::get : staged::get;
    case RP_RING: return direct ? direct::ring : staged::ring;
    default: break;
  }
  if (direct) return direct::put;
  // With one peer, a shard has one reader, as in all_to_all.
  const bool trades = comm.size == 2 && task.call.collective != RP_GATHER && task.largest >= comm.tuning.trade_from;
  return trades ? staged::deal : staged::get;
}

Algorithm* pick_all_reduce(const Communicator& comm, const Task& task, bool direct) {
  const bool shared_out = direct || task.largest >= comm.tuning.two_shot_from;
  if (task.call.algorithm == RP_AUTO ? shared_out : task.call.algorithm == RP_TWO_SHOT) {
    if (direct) return direct::two_shot;
    return comm.tuning.write_prefetch && comm.tuning.answer_in_lanes ? staged::two_shot_in_lanes : staged::two_shot;
  }
  return direct ? direct::one_shot : staged::one_shot;
}

Algorithm* pick(const Communicator& comm, const Task& task, bool direct) {
  switch (task.call.collective) {
    case RP_ALL_GATHER:
    case RP_ALL_GATHER_V:
    case RP_GATHER: return pick_all_gather(comm, task, direct);
    case RP_ALL_REDUCE:
    case RP_REDUCE: return pick_all_reduce(comm, task, direct);
    case RP_REDUCE_SCATTER:
    case RP_REDUCE_SCATTER_V: return direct ? direct::reduce_scatter : staged::reduce_scatter;
    case RP_BROADCAST: return direct ? direct::broadcast : staged::get;
    case RP_SCATTER: return direct ? direct::scatter : staged::deal;
    case RP_ALL_TO_ALL:
    case RP_ALL_TO_ALL_V: return direct ? direct::all_to_all : staged::deal;
    default: return direct ? direct::send_recv : staged::send_recv;
  }
}

}  // namespace

Communicator::Communicator(const rp_bootstrap& bootstrap, const rp_options& options)
    : bootstrap(bootstrap),
      rank(bootstrap.rank),
      size(bootstrap.size),
      threads(options.threads),
      tuning(agree_on_tuning(bootstrap, options)),
      unit(pick_vector_unit()),
      memory(bootstrap, pairs_offset(tuning) + (size - 1) * Queue::footprint(tuning.pair_capacity)),
      waiter(reinterpret_cast<Bell*>(memory.of(0)), rank, options.timeout_s, options.threads > 0),
      steps(memory, kStepsOffset, tuning.step_capacity, tuning.slot_prefetch, rank, size, waiter),
      pairs(memory, pairs_offset(tuning), tuning.pair_capacity, rank, size),
      windows(rank),
      scratch(tuning.step_capacity),
      description(std::string("shared memory, ") + unit.name + " vectors") {}

void Communicator::run(const rp_call& call) {
  if (!failure_.empty()) fail(RP_INVALID_ARGUMENT, "this communicator can only be destroyed, after: ", failure_);
  Task task(call, rank, size, unit, windows);
  try {
    execute(task);
  } catch (const Error& error) {
    failure_ = std::string(collective_name(call.collective)) + ": " + error.what();
    throw Error(error.status, failure_);
  }
}

void Communicator::execute(Task& task) {
  const rp_call& call = task.call;
  if (size == 1 || (call.collective == RP_SEND_RECV && call.send_to == rank)) {
    if (!task.in_place) copy(task.recv, task.send, task.recv_bytes, stores(task));
    return;
  }
  waiter.allow_for(task.largest * size * size);
  steps.sign(task.signature(false));
  if (call.collective == RP_BARRIER) return steps.barrier();
  if (call.collective == RP_ALL_TO_ALL_V) agree_on_counts(task);
  const bool direct = goes_direct(task);
  steps.sign(task.signature(direct));
  pick(*this, task, direct)(*this, task);
}

bool Communicator::goes_direct(const Task& task) const {
  const rp_call& call = task.call;
  // In place, these would overwrite what a peer has yet to read.
  const bool needs_copy =
      call.algorithm == RP_ONE_SHOT || call.collective == RP_ALL_TO_ALL || call.collective == RP_SEND_RECV;
  if (!task.registered || task.largest == 0 || (task.in_place && needs_copy)) return false;
  // Staged, these wait for one flag and not for a round of them, so it takes more bytes to repay going direct.
  const bool one_way =
      call.collective == RP_BROADCAST || call.collective == RP_SCATTER || call.collective == RP_SEND_RECV;
  return call.algorithm != RP_AUTO || task.largest >= tuning.direct_from * (one_way ? 2 : 1);
}

// In all_to_all_v a rank knows only its own row and column of the counts.
void Communicator::agree_on_counts(Task& task) {
  struct Entry {
    uint64_t start, bytes, largest;
  };
  steps.begin(size * sizeof(Entry));
  std::byte* entries = steps.claim();
  for (int peer = 0; peer < size; ++peer) {
    const Entry entry{task.recv_shards.start(peer), task.recv_shards.size(peer), task.largest};
    std::memcpy(entries + peer * sizeof entry, &entry, sizeof entry);
  }
  steps.post();
  for (int peer = 0; peer < size; ++peer) {
    Entry entry;
    std::memcpy(&entry, steps.await(peer) + rank * sizeof entry, sizeof entry);
    if (entry.bytes != task.send_shards.size(peer)) {
      fail(RP_INVALID_ARGUMENT, "rank ", rank, " sends ", task.send_shards.size(peer), " bytes to rank ", peer,
           ", which expects ", entry.bytes);
    }
    task.start_at_peer[peer] = entry.start;
    task.largest = std::max(task.largest, entry.largest);
  }
  steps.release();
}

}  // namespace rankproof
