// The algorithms, for two ranks or more. Staged ones pass pieces through the slots, and take any buffers. Direct ones
// read and write peers' registered buffers.
#pragma once

#include "communicator.hpp"

namespace rankproof {

using Algorithm = void(Communicator& comm, const Task& task);

namespace staged {
Algorithm get;  // the gathers and broadcast: all readers want the same bytes of a rank
Algorithm put, ring;
Algorithm deal;  // scatter, the all_to_alls, and an all_gather of two: each shard has one reader
Algorithm one_shot, two_shot, two_shot_in_lanes, reduce_scatter, send_recv;
}  // namespace staged

namespace direct {
Algorithm get, put, ring, broadcast, scatter, all_to_all;
Algorithm one_shot, two_shot, reduce_scatter, send_recv;
}  // namespace direct

// Numbers an owner's peers from 0 to size - 2.
inline int lane_of(int owner, int peer, int size) { return peer > owner ? peer - owner - 1 : peer - owner - 1 + size; }

}  // namespace rankproof
