// A stand-in for NCCL on the model of the CUDA runtime, to run nccl-local's own logic without a GPU. It refuses what
// would hang NCCL: a call outside a group, ranks that disagree, a send with no receive. Nothing moves until every
// rank's stream has reached the group. NCCL_STAND_IN_FAULT can be `hang`, `error` or `wrong`.
#include <cuda_bf16.h>
#include <nccl.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

struct ncclComm {
  int rank, size, device;
  std::shared_ptr<std::atomic<bool>> aborted;
  std::vector<void*> memory;
};

namespace {

constexpr size_t kCommunicatorBytes = 8 << 20, kFirstCallBytes = 4 << 20;
constexpr int kAll = -1;

enum Kind { kAllGather, kAllReduce, kReduceScatter, kBroadcast, kReduce, kSend, kRecv };

struct Call {
  Kind kind;
  const void* send;
  void* recv;
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op;
  int peer;  // or root
  ncclComm_t comm;
  cudaStream_t stream;

  auto shape() const { return std::tuple(kind, count, type, op, peer); }
};
using Calls = std::vector<Call>;

thread_local bool grouping = false;
thread_local Calls group;

bool has_fault(const std::string& name) {
  const char* fault = std::getenv("NCCL_STAND_IN_FAULT");
  return fault && fault == name;
}

template <class Visit>
size_t with_type(ncclDataType_t type, Visit visit) {
  const auto as = [&](auto zero) { return visit(zero), sizeof zero; };
  switch (type) {
    case ncclInt8: return as(int8_t{});
    case ncclUint8: return as(uint8_t{});
    case ncclInt32: return as(int32_t{});
    case ncclInt64: return as(int64_t{});
    case ncclFloat16: return as(__half{});
    case ncclBfloat16: return as(__nv_bfloat16{});
    case ncclFloat32: return as(float{});
    case ncclFloat64: return as(double{});
    default: std::abort();
  }
}

size_t bytes_of(const Call& call) {
  return call.count * with_type(call.type, [](auto) {});
}

template <class T>
T combine(ncclRedOp_t op, T a, T b) {
  if constexpr (std::is_class_v<T>) {
    return T::narrow(combine(op, a.widen(), b.widen()));
  } else {
    return op == ncclProd ? a * b : op == ncclMin ? std::min(a, b) : op == ncclMax ? std::max(a, b) : a + b;
  }
}

// Of the elements from `first` in every rank's input.
std::string reduced(const Calls& calls, size_t first) {
  const Call& any = calls[0];
  std::string result(bytes_of(any), 0);
  with_type(any.type, [&](auto total) {
    using T = decltype(total);
    const int divisor = any.op == ncclAvg ? calls.size() : 1;
    for (size_t i = 0; i < any.count; ++i) {
      for (const Call& call : calls) {
        const T value = static_cast<const T*>(call.send)[first + i];
        total = &call == &any ? value : combine(any.op, total, value);
      }
      if constexpr (std::is_class_v<T>) {
        total = T::narrow(total.widen() / divisor);
      } else {
        total /= divisor;
      }
      std::memcpy(&result[i * sizeof total], &total, sizeof total);
    }
  });
  return result;
}

// One call of each rank, or a send and its receive.
void perform(const Calls& calls) {
  const auto input = [](const Call& call) { return std::string(static_cast<const char*>(call.send), bytes_of(call)); };
  std::vector<std::pair<const Call*, std::string>> outputs;
  for (const Call& call : calls) {
    if (call.kind == kSend || (call.kind == kReduce && call.comm->rank != call.peer)) continue;
    std::string& output = outputs.emplace_back(&call, "").second;
    if (call.kind == kAllGather) {
      for (const Call& source : calls) output += input(source);
    } else if (call.kind == kRecv || call.kind == kBroadcast) {
      output = input(calls[call.kind == kRecv ? 0 : call.peer]);
    } else {
      output = reduced(calls, call.kind == kReduceScatter ? call.comm->rank * call.count : 0);
    }
    if (has_fault("wrong") && call.comm->rank == 1) output.back() ^= 1;
  }
  for (const auto& [call, output] : outputs) output.copy(static_cast<char*>(call->recv), output.size());
}

// Calls meet in the order they were made: collectives across all ranks, transfers within their pair.
bool match(const Calls& calls, std::vector<Calls>& meetings) {
  std::map<std::pair<int, int>, std::map<int, Calls>> channels;
  for (const Call& call : calls) {
    const int rank = call.comm->rank;
    if (call.kind == kSend) channels[{rank, call.peer}][0].push_back(call);
    if (call.kind == kRecv) channels[{call.peer, rank}][1].push_back(call);
    if (call.kind < kSend) channels[{kAll, kAll}][rank].push_back(call);
  }
  for (auto& [pair, sides] : channels) {
    const bool collective = pair.first == kAll;
    if (int(sides.size()) != (collective ? calls[0].comm->size : 2)) return false;
    for (size_t turn = 0; turn < sides[0].size(); ++turn) {
      Calls& meeting = meetings.emplace_back();
      for (const auto& [side, made] : sides) {
        if (made.size() != sides[0].size()) return false;
        const Call &call = made[turn], &first = sides[0][turn];
        if (collective ? call.shape() != first.shape() : bytes_of(call) != bytes_of(first)) return false;
        meeting.push_back(call);
      }
    }
  }
  return true;
}

// NCCL leaves the caller's device as it was.
template <class Work>
void on_device(int device, Work work) {
  int before = 0;
  cudaGetDevice(&before);
  cudaSetDevice(device);
  work();
  cudaSetDevice(before);
}

ncclResult_t add(const Call& call) {
  if (!grouping) return ncclInvalidUsage;
  if (call.peer < 0 || call.peer >= call.comm->size) return ncclInvalidArgument;
  if (call.count) group.push_back(call);
  return ncclSuccess;
}

struct Batch {
  std::vector<Calls> meetings;
  std::atomic<size_t> absent;
  std::atomic<bool> done{false};
};

}  // namespace

ncclResult_t ncclGetVersion(int* version) { return *version = NCCL_VERSION(9, 9, 9), ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t result) { return result == ncclSystemError ? "system error" : "misuse"; }
const char* ncclGetLastError(ncclComm_t) { return "said by the stand-in"; }

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int size, const int* devices) {
  const auto aborted = std::make_shared<std::atomic<bool>>(false);
  for (int rank = 0; rank < size; ++rank) {
    comms[rank] = new ncclComm{rank, size, devices[rank], aborted, {}};
    on_device(devices[rank], [&] { cudaMalloc(&comms[rank]->memory.emplace_back(), kCommunicatorBytes); });
  }
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  std::for_each(comm->memory.begin(), comm->memory.end(), cudaFree);
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) { return *comm->aborted = true, ncclCommDestroy(comm); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) {
  return *error = has_fault("error") ? ncclSystemError : ncclSuccess, ncclSuccess;
}

ncclResult_t ncclGroupStart() { return group.clear(), grouping = true, ncclSuccess; }

ncclResult_t ncclGroupEnd() {
  grouping = false;
  const auto batch = std::make_shared<Batch>();
  if (!match(group, batch->meetings)) return ncclInvalidUsage;
  std::map<ncclComm_t, cudaStream_t> streams;
  for (const Call& call : group) streams[call.comm] = call.stream;
  batch->absent = streams.size() + has_fault("hang");
  bool refused = false;
  for (const auto& entry : streams) {
    const ncclComm_t comm = entry.first;
    on_device(comm->device, [&] {
      if (comm->memory.size() == 1) cudaMalloc(&comm->memory.emplace_back(), kFirstCallBytes);
      refused |= cuda_model::enqueue(entry.second, [batch, aborted = comm->aborted, arrived = false]() mutable {
        if (!std::exchange(arrived, true) && --batch->absent == 0) {
          std::for_each(batch->meetings.begin(), batch->meetings.end(), perform);
          batch->done = true;
        }
        return batch->done || *aborted;
      });
    });
  }
  return refused ? ncclInvalidArgument : ncclSuccess;
}

ncclResult_t ncclAllGather(const void* send, void* recv, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return add({kAllGather, send, recv, count, type, ncclSum, 0, comm, stream});
}

ncclResult_t ncclAllReduce(const void* send, void* recv, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return add({kAllReduce, send, recv, count, type, op, 0, comm, stream});
}

ncclResult_t ncclReduceScatter(const void* send, void* recv, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  return add({kReduceScatter, send, recv, count, type, op, 0, comm, stream});
}

ncclResult_t ncclBroadcast(const void* send, void* recv, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return add({kBroadcast, send, recv, count, type, ncclSum, root, comm, stream});
}

ncclResult_t ncclReduce(const void* send, void* recv, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  return add({kReduce, send, recv, count, type, op, root, comm, stream});
}

ncclResult_t ncclSend(const void* send, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add({kSend, send, nullptr, count, type, ncclSum, peer, comm, stream});
}

ncclResult_t ncclRecv(void* recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  return add({kRecv, nullptr, recv, count, type, ncclSum, peer, comm, stream});
}
