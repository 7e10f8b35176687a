// Communicators and their windows. Offsets are written as numbers, apart from runtime/'s structures, to check those.
#include <cstring>
#include <pto/comm/async/urma/urma_workspace_manager.hpp>
#include <random>

#include "bootstrap.hpp"
#include "runtime/hccl_internals.hpp"
#include "sim/model.hpp"

namespace rankproof::ascend::sim {
namespace {

const bool kMesh = std::string(RANKPROOF_SIMULATED_GENERATION) == "A2";

struct Communicator {
  uint32_t rank;
  uint32_t size;
  uint64_t window_bytes;
  std::vector<const void*> resources;
  bool registered = false;
};

HcclResult hccl_call(const std::function<void()>& call) {
  return explained(call) == RP_OK ? HCCL_SUCCESS : HCCL_E_PARA;
}

// A communicator is named by its address.
std::string name_of(HcclComm comm) { return std::to_string(reinterpret_cast<uintptr_t>(comm)); }

template <class Value>
Value& field(void* start, uint64_t offset) {
  return *reinterpret_cast<Value*>(static_cast<std::byte*>(start) + offset);
}

void check_tiling(void* tiling, HcclComm comm) {
  require(field<uint32_t>(tiling, 0) == 100 && field<uint32_t>(tiling, 4) == 1 && field<uint32_t>(tiling, 8) == 64 &&
              field<uint16_t>(tiling, 44) == 48 && field<uint8_t>(tiling, 46) == 4 && field<uint8_t>(tiling, 67) == 1 &&
              field<uint8_t>(tiling, 77) == 3 && &field<char>(tiling, 80) == name_of(comm) &&
              &field<char>(tiling, 208) == std::string("BatchWrite=level0:fullmesh") &&
              field<uint32_t>(tiling, 336) == 18,
          "the tiling does not ask for this communicator's windows");
}

std::byte* make_context(Communicator& comm, const Allocation& window) {
  constexpr uint64_t kRecords = 4096, kRecordBytes = 64;
  std::byte* context = device().allocate(kRecords + comm.size * kRecordBytes).own.start;
  field<uint32_t>(context, 16) = comm.rank;
  field<uint32_t>(context, 20) = comm.size;
  field<uint64_t>(context, 24) = comm.window_bytes;
  for (uint32_t peer = 0; peer < comm.size; ++peer) {
    std::byte* base = window.parts[peer].start;
    if (kMesh) {
      field<void*>(context, 32 + 8 * peer) = base;
    } else if (peer == comm.rank) {
      field<void*>(context, 32) = base;
    } else {
      std::byte* record = context + kRecords + peer * kRecordBytes;
      field<void*>(context, 2984 + 16 * peer + 8) = record;
      field<void*>(record, 8) = base;
    }
  }
  comm.resources = {context, window.own.start};
  return context;
}

}  // namespace
}  // namespace rankproof::ascend::sim

namespace sim = rankproof::ascend::sim;

HcclResult HcclGetRootInfo(HcclRootInfo* root) {
  return sim::hccl_call([&] { root->token = uint64_t{std::random_device{}()} + 1; });
}

HcclResult HcclCommInitRootInfoConfig(uint32_t size, const HcclRootInfo* root, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm) {
  return sim::hccl_call([&] {
    for (const uint64_t token : rankproof::exchange(sim::linked_ranks(), root->token)) {
      sim::require(token && token == root->token, "the ranks do not hold the same root info");
    }
    *comm = new sim::Communicator{rank, size, uint64_t{config->hcclBufferSize} << 20, {}};
  });
}

HcclResult HcclCommDestroy(HcclComm comm) {
  return sim::hccl_call([&] {
    const std::unique_ptr<sim::Communicator> owner(static_cast<sim::Communicator*>(comm));
    for (const void* memory : owner->resources) sim::device().free(memory);
  });
}

HcclResult HcclGetCommName(HcclComm comm, char* name) {
  return sim::hccl_call([&] { std::strcpy(name, sim::name_of(comm).c_str()); });
}

HcclResult HcomGetL0TopoTypeEx(const char*, uint32_t* topology, uint32_t) {
  *topology = sim::kMesh ? 1 : 4;
  return HCCL_SUCCESS;
}

HcclResult HcomGetCommHandleByGroup(const char* group, HcclComm* handle) {
  return sim::hccl_call([&] { *handle = reinterpret_cast<HcclComm>(std::stoull(group)); });
}

// A lack of shared memory is the host's, not HCCL's, so it passes through as the Error that it is.
HcclResult HcclAllocComResourceByTiling(HcclComm handle, void*, void* tiling, void** device_context) {
  sim::Communicator& comm = *static_cast<sim::Communicator*>(handle);
  sim::check_tiling(tiling, handle);
  *device_context = sim::make_context(comm, sim::device().allocate_window(comm.window_bytes));
  return HCCL_SUCCESS;
}

bool pto::comm::urma::UrmaWorkspaceManager::Init(HcclComm handle, uint32_t rank, uint32_t size, void* buffer,
                                                 uint64_t bytes) {
  sim::Communicator& comm = *static_cast<sim::Communicator*>(handle);
  sim::Allocation* window = sim::device().find(buffer, bytes);
  if (comm.registered || rank != comm.rank || size != comm.size) return false;
  if (!window || window->parts.size() != size) return false;
  window_ = window;
  return comm.registered = true;
}

uint64_t pto::comm::urma::UrmaWorkspaceManager::PeerBaseAddr(uint32_t peer) const {
  const auto& parts = static_cast<sim::Allocation*>(window_)->parts;
  return peer < parts.size() ? reinterpret_cast<uint64_t>(parts[peer].start) : 0;
}
