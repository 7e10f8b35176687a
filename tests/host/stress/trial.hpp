// A random call that every rank draws alike, with its inputs and expected outputs. Shares no code with the kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "rankproof/collectives.h"

inline uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
  return x ^ x >> 32;
}

struct Random {
  uint64_t state;
  uint64_t below(uint64_t bound) { return scramble(++state) % bound; }
};

// Output elements that equal a run of one rank's input, or of the reduction of all.
struct Run {
  static constexpr int kReduced = -1;
  int source;
  uint64_t first, count;
};

struct Trial {
  Trial(uint64_t seed, int rank, int ranks, uint64_t max_count) : seed(seed), rank(rank), ranks(ranks) {
    Random random{scramble(seed)};
    call.collective = random.below(RP_BARRIER + 1);
    call.dtype = random.below(RP_DTYPE_COUNT);
    call.op = random.below(RP_OP_COUNT);
    call.root = random.below(ranks);
    call.flags = random.below(4) & (call.collective == RP_ALL_TO_ALL_V ? RP_REGISTERED : 3);
    call.count = random.below((max_count >> random.below(std::log2(max_count) + 1)) + 1);
    if (call.collective <= RP_ALL_GATHER_V) call.algorithm = random.below(RP_RING + 1);
    if (call.collective == RP_ALL_REDUCE && random.below(3)) call.algorithm = RP_ONE_SHOT + random.below(2);
    element = rp_dtype_bytes(call.dtype);
    lay_out(random);
    for (const Run& run : runs) recv_count += run.count;
    call.send_counts = send_counts.data();
    call.recv_counts = recv_counts.data();
  }

  // The bits of an element of a rank's input, or of the reduction.
  uint64_t value(int source, uint64_t index) const {
    if (!reduces) return noise(source, index);
    if (source != Run::kReduced) return encode(operand(source, index), 1);
    int64_t result = operand(0, index);
    for (int peer = 1; peer < ranks; ++peer) {
      const int64_t next = operand(peer, index);
      switch (rp_op(call.op)) {
        case RP_MIN: result = std::min(result, next); break;
        case RP_MAX: result = std::max(result, next); break;
        case RP_PROD: result *= next; break;
        case RP_SUM:
        case RP_AVG: result += next; break;
        case RP_NO_OP: break;
      }
    }
    return encode(result, call.op == RP_AVG ? ranks : 1);
  }

  rp_call call{};
  uint64_t seed, element, send_count = 0, recv_count = 0;
  uint64_t send_start = 0, recv_start = 0;  // in place, within the whole array
  int rank, ranks;
  bool reduces = false;
  std::vector<uint64_t> send_counts, recv_counts;
  std::vector<Run> runs;

 private:
  uint64_t noise(int source, uint64_t index) const { return scramble((seed * 64 + source) * 0x10000001 + index); }

  // Small enough that no order of reduction among 64 ranks rounds or overflows.
  int64_t operand(int source, uint64_t index) const {
    const int64_t draw = noise(source, index) >> 8;
    const bool is_leader = (index + seed) % ranks == uint64_t(source), is_signed = call.dtype != RP_UINT8;
    if (call.op == RP_PROD) return (is_leader ? 1 + draw % 7 : 1) * (is_signed && draw & 64 ? -1 : 1);
    if (call.op == RP_MIN || call.op == RP_MAX) return draw % 256 - (is_signed ? 128 : 0);
    return is_leader ? draw % 64 - (is_signed ? 32 : 0) : draw % 3 - is_signed;
  }

  uint64_t encode(int64_t numerator, int divisor) const {
    uint64_t bits = 0;
    const double wide = double(numerator) / divisor;
    const float single = float(numerator) / divisor;
    switch (rp_dtype(call.dtype)) {
      case RP_FLOAT64: std::memcpy(&bits, &wide, 8); return bits;
      case RP_FLOAT32: std::memcpy(&bits, &single, 4); return bits;
      case RP_FLOAT16: return sixteen_bits(single, 10, 15);
      case RP_BFLOAT16: return sixteen_bits(single, 7, 127);
      case RP_INT8:
      case RP_UINT8:
      case RP_INT32:
      case RP_INT64: break;
    }
    return numerator / divisor;
  }

  static uint64_t sixteen_bits(float value, int fraction_bits, int bias) {
    if (value == 0) return 0;
    int exponent;
    const int significand = std::lrint(std::frexp(std::fabs(value), &exponent) * (2 << fraction_bits));
    return (value < 0) << 15 | (((exponent + bias - 2) << fraction_bits) + significand);
  }

  // What `from` has for `to`; a quarter of uneven shards are empty.
  uint64_t shard(int from, int to) const {
    const int kind = call.collective;
    if (kind != RP_ALL_GATHER_V && kind != RP_REDUCE_SCATTER_V && kind != RP_ALL_TO_ALL_V) return call.count;
    const uint64_t draw = noise(kind == RP_REDUCE_SCATTER_V ? 0 : from, ~uint64_t(kind == RP_ALL_GATHER_V ? 0 : to));
    return draw % 4 ? (draw >> 2) % (call.count + 1) : 0;
  }

  uint64_t start(int from, int to) const {
    uint64_t sum = 0;
    for (int peer = 0; peer < to; ++peer) sum += shard(from, peer);
    return sum;
  }

  void lay_out(Random& random) {
    const bool is_root = rank == call.root;
    for (int peer = 0; peer < ranks; ++peer) {
      send_counts.push_back(shard(rank, peer));
      recv_counts.push_back(shard(peer, rank));
    }
    switch (call.collective) {
      case RP_ALL_GATHER:
      case RP_ALL_GATHER_V:
      case RP_GATHER:
        send_count = recv_counts[rank];
        for (int peer = 0; peer < ranks; ++peer) {
          if (call.collective != RP_GATHER || is_root) runs.push_back({peer, 0, recv_counts[peer]});
          if (peer < rank) send_start += recv_counts[peer];
        }
        break;
      case RP_REDUCE_SCATTER:
      case RP_REDUCE_SCATTER_V:
      case RP_SCATTER:
        reduces = call.collective != RP_SCATTER;
        send_count = reduces || is_root ? start(rank, ranks) : 0;
        recv_start = start(rank, rank);
        runs.push_back({reduces ? Run::kReduced : call.root, recv_start, send_counts[rank]});
        break;
      case RP_ALL_REDUCE:
      case RP_REDUCE:
        reduces = true;
        send_count = call.count;
        if (call.collective == RP_ALL_REDUCE || is_root) runs.push_back({Run::kReduced, 0, call.count});
        break;
      case RP_BROADCAST:
        send_count = is_root ? call.count : 0;
        runs.push_back({call.root, 0, call.count});
        break;
      case RP_ALL_TO_ALL:
      case RP_ALL_TO_ALL_V:
        send_count = start(rank, ranks);
        for (int peer = 0; peer < ranks; ++peer) runs.push_back({peer, start(peer, rank), recv_counts[peer]});
        break;
      case RP_SEND_RECV: pair_up(random.below(ranks)); break;
    }
  }

  // A shift round the ranks, with some of its links left out.
  void pair_up(int shift) {
    const int before = (rank + ranks - shift) % ranks;
    const auto sends = [&](int sender) { return noise(sender, ~0ull) % 3 != 0; };
    call.send_to = sends(rank) ? (rank + shift) % ranks : RP_NO_PEER;
    call.recv_from = sends(before) ? before : RP_NO_PEER;
    send_count = sends(rank) ? call.count : 0;
    if (sends(before)) runs.push_back({before, 0, call.count});
  }
};
