#include "device_call.hpp"

#include "call_rules.hpp"

namespace rankproof {
namespace {

// In elements.
struct Extents {
  uint64_t send;
  uint64_t recv;
  int64_t send_after_recv = 0;  // where send lies in place
};

uint64_t total(const uint64_t* counts, int ranks) {
  if (!counts) fail(RP_INVALID_ARGUMENT, "the collective needs a count for each rank");
  uint64_t sum = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    if (counts[rank] > kMaxCount) fail(RP_INVALID_ARGUMENT, "a count of ", counts[rank], " is too large");
    sum += counts[rank];
  }
  return sum;
}

Extents extents(const rp_call& call, int rank, int size) {
  const uint64_t count = total(&call.count, 1), whole = count * size;
  const int64_t before = count * rank;
  const bool root = rank == call.root;
  switch (call.collective) {
    case RP_ALL_GATHER: return {count, whole, before};
    case RP_GATHER: return {count, root ? whole : 0, before};
    case RP_REDUCE_SCATTER: return {whole, count, -before};
    case RP_SCATTER: return {root ? whole : 0, count, -before};
    case RP_ALL_GATHER_V: {
      const uint64_t all = total(call.recv_counts, size);
      return {call.recv_counts[rank], all, int64_t(total(call.recv_counts, rank))};
    }
    case RP_REDUCE_SCATTER_V: {
      const uint64_t all = total(call.send_counts, size);
      return {all, call.send_counts[rank], -int64_t(total(call.send_counts, rank))};
    }
    case RP_ALL_REDUCE: return {count, count};
    case RP_REDUCE: return {count, root ? count : 0};
    case RP_BROADCAST: return {root ? count : 0, count};
    case RP_ALL_TO_ALL: return {whole, whole};
    case RP_ALL_TO_ALL_V: return {total(call.send_counts, size), total(call.recv_counts, size)};
    case RP_SEND_RECV:
      for (const int peer : {call.send_to, call.recv_from}) {
        if (peer < RP_NO_PEER || peer >= size) fail(RP_INVALID_ARGUMENT, "there is no rank ", peer, " of ", size);
      }
      return {call.send_to == RP_NO_PEER ? 0 : count, call.recv_from == RP_NO_PEER ? 0 : count};
  }
  fail(RP_INVALID_ARGUMENT, "there is no collective ", call.collective);
}

void require_inside(const rp_comm& comm, const char* name, const void* start, uint64_t count, uint64_t element) {
  if (count == 0) return;
  if (!comm.allocation.holds(start, count * element)) {
    fail(RP_INVALID_ARGUMENT, "the ", name, " buffer does not lie in memory from rp_alloc");
  }
  if (reinterpret_cast<uintptr_t>(start) % element) {
    fail(RP_INVALID_ARGUMENT, "the ", name, " buffer is not aligned to its elements");
  }
}

}  // namespace

void validate(const rp_comm& comm, const rp_call& call) {
  if (call.collective == RP_BARRIER) return;
  const int size = comm.bootstrap.size;
  if (!(call.flags & RP_REGISTERED)) fail(RP_UNSUPPORTED, "a device library takes only buffers from rp_alloc");
  if (call.root < 0 || call.root >= size) fail(RP_INVALID_ARGUMENT, "the root is ", call.root, " of ", size, " ranks");
  if (reduces(call.collective) && (call.op < 0 || call.op >= RP_OP_COUNT)) {
    fail(RP_INVALID_ARGUMENT, "there is no reduction op ", call.op);
  }
  if ((call.dtype < 0 || call.dtype >= RP_DTYPE_COUNT) && !(comm.takes_other_dtypes && rp_is_other_dtype(call.dtype))) {
    fail(RP_INVALID_ARGUMENT, "there is no dtype ", call.dtype);
  }
  const int64_t element = rp_dtype_bytes(call.dtype);
  const Extents room = extents(call, comm.bootstrap.rank, size);
  require_inside(comm, "send", call.send, room.send, element);
  require_inside(comm, "recv", call.recv, room.recv, element);
  if (call.flags & RP_IN_PLACE && room.send && room.recv &&
      static_cast<const char*>(call.send) - static_cast<const char*>(call.recv) != room.send_after_recv * element) {
    fail(RP_INVALID_ARGUMENT, "the buffers do not lie as an in-place call needs them to");
  }
}

}  // namespace rankproof
