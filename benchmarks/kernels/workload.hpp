// One collective of one size in float32: its inputs, its right output, and the same call for MPI and for our kernels.
#pragma once

#include <mpi.h>

#include <cstring>
#include <map>
#include <string>

#include "rankproof/collectives.h"

struct Buffers {
  float *send, *recv;
};

class Workload {
 public:
  // `bytes` is the whole array, as in nccl-tests.
  Workload(const std::string& name, uint64_t bytes, int rank, int ranks)
      : collective_(kCollectives.at(name)), rank_(rank), ranks_(ranks), whole_(bytes / 4), shard_(whole_ / ranks) {}

  void rewrite(Buffers buffers, uint32_t iteration) const {
    if (collective_ == RP_BROADCAST && rank_ != 0) return;
    float* input = collective_ == RP_BROADCAST ? buffers.recv : buffers.send;
    const uint32_t count = collective_ == RP_ALL_GATHER ? shard_ : whole_;
    for (uint32_t i = 0; i < count; ++i) input[i] = value(i, iteration) + rank_;
  }

  bool is_right(Buffers buffers, uint32_t iteration) const {
    const auto holds = [&](uint32_t at, uint32_t count, uint32_t first, int times, int plus) {
      uint32_t wrong = 0;
      const float* output = buffers.recv + at;
      for (uint32_t i = 0; i < count; ++i) wrong += output[i] != float(value(first + i, iteration) * times + plus);
      return wrong == 0;
    };
    const int rank_sum = ranks_ * (ranks_ - 1) / 2;
    if (collective_ == RP_ALL_REDUCE) return holds(0, whole_, 0, ranks_, rank_sum);
    if (collective_ == RP_REDUCE_SCATTER) return holds(0, shard_, rank_ * shard_, ranks_, rank_sum);
    if (collective_ == RP_BROADCAST) return holds(0, whole_, 0, 1, 0);
    for (int peer = 0; peer < ranks_; ++peer) {
      if (!holds(peer * shard_, shard_, collective_ == RP_ALL_TO_ALL ? rank_ * shard_ : 0, 1, peer)) return false;
    }
    return true;
  }

  // Broadcast is in place, as MPI's is.
  rp_call call(Buffers buffers, int flags) const {
    rp_call call{};
    call.collective = collective_;
    call.dtype = RP_FLOAT32;
    call.op = RP_SUM;
    call.flags = collective_ == RP_BROADCAST ? flags | RP_IN_PLACE : flags;
    call.send = collective_ == RP_BROADCAST ? buffers.recv : buffers.send;
    call.recv = buffers.recv;
    call.count = collective_ == RP_ALL_REDUCE || collective_ == RP_BROADCAST ? whole_ : shard_;
    return call;
  }

  int call_mpi(Buffers buffers) const {
    const auto [send, recv] = buffers;
    switch (collective_) {
      case RP_ALL_REDUCE: return MPI_Allreduce(send, recv, whole_, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      case RP_REDUCE_SCATTER: return MPI_Reduce_scatter_block(send, recv, shard_, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      case RP_ALL_GATHER: return MPI_Allgather(send, shard_, MPI_FLOAT, recv, shard_, MPI_FLOAT, MPI_COMM_WORLD);
      case RP_ALL_TO_ALL: return MPI_Alltoall(send, shard_, MPI_FLOAT, recv, shard_, MPI_FLOAT, MPI_COMM_WORLD);
      default: return MPI_Bcast(recv, whole_, MPI_FLOAT, 0, MPI_COMM_WORLD);
    }
  }

  // A memcpy with the traffic of the best possible algorithm, which reads each input and writes each output once
  // and shares that work equally among the ranks.
  void copy_floor(Buffers buffers) const {
    uint64_t touched = 2 * whole_;
    if (collective_ == RP_ALL_GATHER || collective_ == RP_REDUCE_SCATTER) touched = whole_ + shard_;
    if (collective_ == RP_BROADCAST) touched = whole_;
    std::memcpy(buffers.recv, buffers.send, touched / 2 * sizeof(float));
  }

 private:
  static inline const std::map<std::string, int> kCollectives{{"all_reduce", RP_ALL_REDUCE},
                                                              {"reduce_scatter", RP_REDUCE_SCATTER},
                                                              {"all_gather", RP_ALL_GATHER},
                                                              {"broadcast", RP_BROADCAST},
                                                              {"all_to_all", RP_ALL_TO_ALL}};

  // Sums of these are exact.
  static int32_t value(uint32_t index, uint32_t iteration) { return (index + (index >> 16) + iteration) & 0xffff; }

  int collective_, rank_, ranks_;
  uint32_t whole_, shard_;
};
