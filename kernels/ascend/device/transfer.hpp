// Moving bytes on one core: within the device through the unified buffer, and between devices by DMA.
//
// bisheng also reads this file as host code, where most of PTO is not declared, so PTO's instructions and sessions
// appear only inside AICORE functions.
#pragma once

#include <cstdint>  // before PTO, which assumes it

#include <pto/pto-inst.hpp>

#include <pto/comm/async/sdma/sdma_types.hpp>
#include <pto/common/pto_tile.hpp>

#include "device/job.hpp"

namespace rankproof::ascend {

// URMA's limit for a post. SDMA's depends on the queue depth that the driver reports, and is nominally 2047 MiB.
constexpr uint64_t kPieceBytes = uint64_t{256} << 20;

// SDMA's Wait gives up after 100000 polls, even on a healthy transfer, so it is called again.
// URMA's returns false on an error, and traps after a million polls: the host then sees its wait for the stream fail.
constexpr int kSdmaWaits = 100;

constexpr uint32_t kScratchAddress = 0;
constexpr uint32_t kTileAddress = 0x10000;
constexpr uint32_t kTileBytes = 0x10000;
constexpr uint32_t kSdmaSyncId = 1;  // the local copy has event 0

using FlatShape = pto::Shape<pto::DYNAMIC, pto::DYNAMIC, pto::DYNAMIC, pto::DYNAMIC, pto::DYNAMIC>;
using FlatStride = pto::Stride<pto::DYNAMIC, pto::DYNAMIC, pto::DYNAMIC, pto::DYNAMIC, pto::DYNAMIC>;
using Bytes = pto::GlobalTensor<uint8_t, FlatShape, FlatStride, pto::Layout::ND>;
using CopyTile = pto::Tile<pto::TileType::Vec, uint8_t, 1, kTileBytes, pto::BLayout::RowMajor, -1, -1>;
using ScratchTile = pto::Tile<pto::TileType::Vec, uint8_t, 1, pto::comm::sdma::UB_ALIGN_SIZE>;

enum class Direction { put, get };

AICORE inline Bytes bytes_at(uint64_t address, int64_t count) {
  return Bytes((__gm__ uint8_t*)address, FlatShape(1, 1, 1, 1, count), FlatStride(count, count, count, count, 1));
}

AICORE inline void copy_locally(uint64_t to, uint64_t from, uint64_t bytes) {
  if (to == from) return;
  for (uint64_t at = 0; at < bytes; at += kTileBytes) {
    const uint32_t count = bytes - at < kTileBytes ? bytes - at : kTileBytes;
    Bytes target = bytes_at(to + at, count);
    Bytes source = bytes_at(from + at, count);
    CopyTile tile(1, count);
    TASSIGN(tile, kTileAddress);
    TLOAD(tile, source);
    set_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID0);
    wait_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID0);
    TSTORE(target, tile);
    set_flag(PIPE_MTE3, PIPE_MTE2, EVENT_ID0);
    wait_flag(PIPE_MTE3, PIPE_MTE2, EVENT_ID0);
  }
  pipe_barrier(PIPE_ALL);  // a DMA may read the copy next
}

// Posts one piece at a time, and waits for it.
template <auto engine, Direction direction, class Session>
AICORE inline Outcome move_pieces(const Session& session, int waits, uint64_t to, uint64_t from, uint64_t bytes) {
  for (uint64_t at = 0; at < bytes; at += kPieceBytes) {
    const uint64_t count = bytes - at < kPieceBytes ? bytes - at : kPieceBytes;
    Bytes target = bytes_at(to + at, count);
    Bytes source = bytes_at(from + at, count);
    pto::comm::AsyncEvent event;
    if constexpr (direction == Direction::put) {
      event = pto::comm::TPUT_ASYNC<engine>(target, source, session);
    } else {
      event = pto::comm::TGET_ASYNC<engine>(target, source, session);
    }
    if (!event.valid()) return kPostRefused;  // Wait would call it a success
    for (int tries = 1; !event.Wait(session); ++tries) {
      if (tries == waits) return kWaitFailed;
    }
  }
  return kDone;
}

// Returns once the bytes have arrived. `peer` owns `to` for a put, and `from` for a get.
template <Engine engine, Direction direction>
AICORE inline Outcome transfer(__gm__ uint8_t* workspace, [[maybe_unused]] uint32_t peer, uint64_t to, uint64_t from,
                               uint64_t bytes) {
  pto::comm::AsyncSession session;
  if constexpr (engine == Engine::sdma) {
    ScratchTile scratch;
    TASSIGN(scratch, kScratchAddress);
    if (!pto::comm::BuildAsyncSession(scratch, workspace, session, kSdmaSyncId)) return kSessionRefused;
    return move_pieces<pto::comm::DmaEngine::SDMA, direction>(session, kSdmaWaits, to, from, bytes);
  } else {
#ifdef PTO_URMA_SUPPORTED
    if (!pto::comm::BuildAsyncSession<pto::comm::DmaEngine::URMA>(workspace, peer, session)) return kSessionRefused;
    return move_pieces<pto::comm::DmaEngine::URMA, direction>(session, 1, to, from, bytes);
#else
    return kNoEngine;
#endif
  }
}

}  // namespace rankproof::ascend
