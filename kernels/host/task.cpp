#include "task.hpp"

#include <algorithm>

#include "call_rules.hpp"

namespace rankproof {
namespace {

uint64_t mix(uint64_t digest, uint64_t value) { return (digest ^ digest >> 32 ^ value) * 0x9e3779b97f4a7c15; }

void require_within(const char* what, int value, int low, int high) {
  if (value < low || value > high) fail(RP_INVALID_ARGUMENT, what, " is ", value, ", not from ", low, " to ", high);
}

uint64_t to_bytes(uint64_t count, uint64_t element) {
  if (count > kMaxCount) fail(RP_INVALID_ARGUMENT, "a count of ", count, " is more than the limit of 2^48");
  return count * element;
}

bool rooted(int collective) {
  return collective == RP_BROADCAST || collective == RP_REDUCE || collective == RP_GATHER || collective == RP_SCATTER;
}

void check_algorithm(int collective, int algorithm) {
  require_within("the algorithm", algorithm, RP_AUTO, RP_TWO_SHOT);
  if (algorithm == RP_AUTO) return;
  if (algorithm <= RP_RING && collective != RP_ALL_GATHER && collective != RP_ALL_GATHER_V) {
    fail(RP_UNSUPPORTED, "put, get and ring are algorithms of all_gather, not of ", collective_name(collective));
  }
  if (algorithm >= RP_ONE_SHOT && collective != RP_ALL_REDUCE) {
    fail(RP_UNSUPPORTED, "one_shot and two_shot are algorithms of all_reduce, not of ", collective_name(collective));
  }
}

}  // namespace

const char* collective_name(int collective) {
  constexpr const char* kNames[] = {"all_gather",   "all_gather_v", "all_reduce", "reduce_scatter", "reduce_scatter_v",
                                    "broadcast",    "reduce",       "gather",     "scatter",        "all_to_all",
                                    "all_to_all_v", "send_recv",    "barrier"};
  return kNames[collective];
}

Task::Task(const rp_call& call, int rank, int size, const VectorUnit& unit, const Windows& windows)
    : call(call),
      send(static_cast<const std::byte*>(call.send)),
      recv(static_cast<std::byte*>(call.recv)),
      largest(0),
      registered(call.flags & RP_REGISTERED),
      digest(mix(mix(0, call.collective), call.algorithm)) {
  require_within("the collective", call.collective, RP_ALL_GATHER, RP_BARRIER);
  check_algorithm(call.collective, call.algorithm);
  if (call.collective == RP_BARRIER) return;
  require_within("the dtype", call.dtype, 0, RP_DTYPE_COUNT - 1);
  require_within("the set of flags", call.flags, 0, RP_REGISTERED | RP_IN_PLACE);
  if (reduces(call.collective)) {
    require_within("the op", call.op, 0, RP_OP_COUNT - 1);
    reduce = unit.reduction(call.dtype, call.op);
    digest = mix(digest, call.dtype << 8 | call.op);
  }
  if (rooted(call.collective)) {
    require_within("the root", call.root, 0, size - 1);
    digest = mix(digest, call.root);
  }
  const uint64_t element = rp_dtype_bytes(call.dtype);
  check_buffers(element, lay_out(rank, size, element));
  if (registered) {
    send_address = windows.address_of(send, send_bytes);
    recv_address = windows.address_of(recv, recv_bytes);
  }
}

// Returns where, in place, the smaller buffer lies within the larger.
uint64_t Task::lay_out(int rank, int size, uint64_t element) {
  const bool is_root = rank == call.root;
  const auto same_for_all = [&] {
    largest = to_bytes(call.count, element);
    digest = mix(digest, largest);
    return largest;
  };
  const auto even = [&](Shards& shards) { shards.lay_out(size, [bytes = same_for_all()](int) { return bytes; }); };
  const auto from_root = [&](Shards& shards) {
    shards.lay_out(size, [&, bytes = same_for_all()](int peer) { return peer == call.root ? bytes : 0; });
  };
  const auto uneven = [&](Shards& shards, const uint64_t* counts) {
    if (!counts) fail(RP_INVALID_ARGUMENT, collective_name(call.collective), " needs a count for each rank");
    shards.lay_out(size, [&](int peer) { return to_bytes(counts[peer], element); });
    for (int peer = 0; peer < size; ++peer) {
      largest = std::max(largest, shards.size(peer));
      if (call.collective != RP_ALL_TO_ALL_V) digest = mix(digest, shards.size(peer));
    }
  };

  switch (call.collective) {
    case RP_ALL_GATHER:
    case RP_ALL_GATHER_V:
    case RP_GATHER:
      call.collective == RP_ALL_GATHER_V ? uneven(recv_shards, call.recv_counts) : even(recv_shards);
      send_bytes = recv_shards.size(rank);
      recv_bytes = call.collective != RP_GATHER || is_root ? recv_shards.start(size) : 0;
      return recv_shards.start(rank);
    case RP_REDUCE_SCATTER:
    case RP_REDUCE_SCATTER_V:
      call.collective == RP_REDUCE_SCATTER_V ? uneven(send_shards, call.send_counts) : even(send_shards);
      send_bytes = send_shards.start(size);
      recv_bytes = send_shards.size(rank);
      return send_shards.start(rank);
    case RP_SCATTER:
      from_root(recv_shards);
      send_shards.lay_out(size, [&](int) { return is_root ? largest : 0; });
      send_bytes = send_shards.start(size);
      recv_bytes = largest;
      return send_shards.start(rank);
    case RP_BROADCAST:
      from_root(recv_shards);
      send_bytes = recv_shards.size(rank);
      recv_bytes = largest;
      return 0;
    case RP_ALL_REDUCE:
    case RP_REDUCE:
      send_bytes = same_for_all();
      recv_bytes = call.collective == RP_ALL_REDUCE || is_root ? largest : 0;
      return 0;
    case RP_ALL_TO_ALL:
    case RP_ALL_TO_ALL_V:
      call.collective == RP_ALL_TO_ALL_V ? uneven(send_shards, call.send_counts) : even(send_shards);
      call.collective == RP_ALL_TO_ALL_V ? uneven(recv_shards, call.recv_counts) : even(recv_shards);
      if (send_shards.size(rank) != recv_shards.size(rank)) {
        fail(RP_INVALID_ARGUMENT, "rank ", rank, " sends itself one count and expects another");
      }
      send_bytes = send_shards.start(size);
      recv_bytes = recv_shards.start(size);
      return 0;
    default:
      require_within("send_to", call.send_to, RP_NO_PEER, size - 1);
      require_within("recv_from", call.recv_from, RP_NO_PEER, size - 1);
      if ((call.send_to == rank) != (call.recv_from == rank)) {
        fail(RP_INVALID_ARGUMENT, "a rank that sends to itself must receive from itself in the same call");
      }
      same_for_all();
      send_bytes = call.send_to == RP_NO_PEER ? 0 : largest;
      recv_bytes = call.recv_from == RP_NO_PEER ? 0 : largest;
      return 0;
  }
}

void Task::check_buffers(uint64_t element, uint64_t own_start) {
  const auto from = reinterpret_cast<uintptr_t>(send), to = reinterpret_cast<uintptr_t>(recv);
  if ((send_bytes && !from) || (recv_bytes && !to)) fail(RP_INVALID_ARGUMENT, "a buffer that holds elements is null");
  if (reduce && ((send_bytes ? from : 0) | (recv_bytes ? to : 0)) & (element - 1)) {
    fail(RP_INVALID_ARGUMENT, "a buffer is not aligned to its elements of ", element, " bytes");
  }
  in_place = call.flags & RP_IN_PLACE;
  if (in_place && call.collective == RP_ALL_TO_ALL_V) fail(RP_INVALID_ARGUMENT, "all_to_all_v has no in-place form");
  if (!send_bytes || !recv_bytes) return;

  const bool overlap = from < to + recv_bytes && to < from + send_bytes;
  const bool nested = send_bytes < recv_bytes ? from == to + own_start : to == from + own_start;
  if (in_place && !nested) fail(RP_INVALID_ARGUMENT, "the buffers do not lie as an in-place call needs them");
  if (overlap && (!nested || call.collective == RP_ALL_TO_ALL_V)) {
    fail(RP_INVALID_ARGUMENT, "the buffers overlap, and not as they would in place");
  }
  in_place = overlap;
}

}  // namespace rankproof
