#include "nccl/enqueue.hpp"

#include <iterator>

#include "device_call.hpp"

namespace rankproof::gpu {
namespace {

// By rp_dtype and rp_op.
constexpr ncclDataType_t kTypes[] = {ncclInt8,    ncclUint8,    ncclInt32,   ncclInt64,
                                     ncclFloat16, ncclBfloat16, ncclFloat32, ncclFloat64};
constexpr ncclRedOp_t kOps[] = {ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg};
static_assert(std::size(kTypes) == RP_DTYPE_COUNT, "each dtype needs NCCL's name for it");
static_assert(std::size(kOps) == RP_OP_COUNT, "each op needs NCCL's name for it");

ncclDataType_t nccl_type(int32_t dtype) {
  if (!rp_is_other_dtype(dtype)) return kTypes[dtype];
  // fp8 goes by number, since the header can be older than the library that is loaded.
  constexpr int kOtherTypes[] = {ncclUint32, ncclUint64, 10, 11};
  static_assert(std::size(kOtherTypes) == RP_AFTER_OTHER_DTYPES - RP_BEFORE_OTHER_DTYPES - 1);
  return ncclDataType_t(kOtherTypes[dtype - RP_BEFORE_OTHER_DTYPES - 1]);
}

class Calls {
 public:
  Calls(const rp_call& call, int rank, int size, ncclComm_t comm, cudaStream_t stream)
      : call_(call), rank_(rank), size_(size), comm_(comm), stream_(stream), type_(nccl_type(call.dtype)) {}

  void make() const {
    const void* send = call_.send;
    void* recv = call_.recv;
    const uint64_t count = call_.count;
    const int root = call_.root;
    switch (call_.collective) {
      case RP_ALL_GATHER:
        return nccl_check(ncclAllGather(send, recv, count, type_, comm_, stream_), "start ncclAllGather");
      case RP_ALL_REDUCE:
        return nccl_check(ncclAllReduce(send, recv, count, type_, op(), comm_, stream_), "start ncclAllReduce");
      case RP_REDUCE_SCATTER:
        return nccl_check(ncclReduceScatter(send, recv, count, type_, op(), comm_, stream_), "start ncclReduceScatter");
      case RP_BROADCAST: return broadcast(recv, count, root);
      case RP_REDUCE: return reduce(send, count, root);
      case RP_ALL_GATHER_V: return each_shard(recv, call_.recv_counts, &Calls::broadcast);
      case RP_REDUCE_SCATTER_V: return each_shard(send, call_.send_counts, &Calls::reduce);
      case RP_GATHER:
        send_to(send, count, root);
        if (rank_ == root) each_shard(recv, nullptr, &Calls::receive_from);
        return;
      case RP_SCATTER:
        if (rank_ == root) each_shard(send, nullptr, &Calls::send_to);
        return receive_from(recv, count, root);
      case RP_ALL_TO_ALL:
      case RP_ALL_TO_ALL_V: {
        const bool uneven = call_.collective == RP_ALL_TO_ALL_V;
        each_shard(send, uneven ? call_.send_counts : nullptr, &Calls::send_to);
        return each_shard(recv, uneven ? call_.recv_counts : nullptr, &Calls::receive_from);
      }
      case RP_SEND_RECV: send_to(send, count, call_.send_to); return receive_from(recv, count, call_.recv_from);
    }
  }

 private:
  ncclRedOp_t op() const { return kOps[call_.op]; }

  // Shards have `counts` elements, or the call's count each.
  template <class Data>
  void each_shard(Data* buffer, const uint64_t* counts, void (Calls::*action)(Data*, uint64_t, int) const) const {
    auto address = reinterpret_cast<uintptr_t>(buffer);
    for (int peer = 0; peer < size_; ++peer) {
      const uint64_t count = counts ? counts[peer] : call_.count;
      (this->*action)(reinterpret_cast<Data*>(address), count, peer);
      address += count * rp_dtype_bytes(call_.dtype);
    }
  }

  // A buffer that only the root uses may be anything on other ranks, so they give NCCL their other one.
  void broadcast(void* to, uint64_t count, int root) const {
    if (count == 0) return;
    const void* from = rank_ == root ? call_.send : to;
    nccl_check(ncclBroadcast(from, to, count, type_, root, comm_, stream_), "start ncclBroadcast");
  }

  void reduce(const void* from, uint64_t count, int root) const {
    if (count == 0) return;
    void* to = rank_ == root ? call_.recv : const_cast<void*>(from);
    nccl_check(ncclReduce(from, to, count, type_, op(), root, comm_, stream_), "start ncclReduce");
  }

  // In place, the root's own shard is already where it belongs.
  bool moves(uint64_t count, int peer) const {
    return count > 0 && peer != RP_NO_PEER && !(peer == rank_ && call_.flags & RP_IN_PLACE);
  }

  void send_to(const void* from, uint64_t count, int peer) const {
    if (moves(count, peer)) nccl_check(ncclSend(from, count, type_, peer, comm_, stream_), "start ncclSend");
  }

  void receive_from(void* to, uint64_t count, int peer) const {
    if (moves(count, peer)) nccl_check(ncclRecv(to, count, type_, peer, comm_, stream_), "start ncclRecv");
  }

  const rp_call& call_;
  const int rank_, size_;
  const ncclComm_t comm_;
  const cudaStream_t stream_;
  const ncclDataType_t type_;
};

}  // namespace

void require_expressible(const rp_call& call) {
  if (call.algorithm != RP_AUTO) fail(RP_UNSUPPORTED, "NCCL chooses its own algorithm; set NCCL_ALGO to steer it");
  if (call.dtype == RP_FLOAT8_E4M3 || call.dtype == RP_FLOAT8_E5M2) require_nccl(2, 24, "fp8");
  const int kind = call.collective;
  if (call.flags & RP_IN_PLACE && (kind == RP_ALL_TO_ALL || kind == RP_ALL_TO_ALL_V || kind == RP_SEND_RECV)) {
    fail(RP_UNSUPPORTED, "NCCL cannot receive into a buffer that it is sending");
  }
}

void enqueue(const rp_call& call, int rank, int size, ncclComm_t comm, const Device& device) {
  if (call.collective != RP_BARRIER) return Calls(call, rank, size, comm, device.stream()).make();
  // NCCL has no barrier, but no rank can finish a reduction that another has not begun.
  // It is a sum of floats, which every algorithm has.
  nccl_check(ncclAllReduce(device.scratch(), device.scratch(), 1, ncclFloat32, ncclSum, comm, device.stream()),
             "start ncclAllReduce");
}

}  // namespace rankproof::gpu
