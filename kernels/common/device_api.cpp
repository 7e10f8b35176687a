// The C interface, for every library on a device.
#include "bootstrap.hpp"
#include "device_call.hpp"

using namespace rankproof;

int32_t rp_abi_version() { return RP_ABI_VERSION; }

const char* rp_last_error() { return last_error().c_str(); }

const char* rp_describe(rp_comm* comm) { return comm ? comm->description.c_str() : ""; }

int32_t rp_device_memory(int32_t local_rank, uint64_t* used_bytes, uint64_t* free_bytes) {
  return guarded([&] {
    require_pointers(used_bytes, free_bytes);
    const MemoryUse memory = device_memory(local_rank);
    *used_bytes = memory.used;
    *free_bytes = memory.free;
  });
}

int32_t rp_comm_create(const rp_bootstrap* bootstrap, const rp_options* options, rp_comm** comm) {
  return guarded([&] {
    require_pointers(bootstrap, options, comm);
    require_pointers(bootstrap->all_gather);
    if (bootstrap->rank < 0 || bootstrap->rank >= bootstrap->size) {
      fail(RP_INVALID_ARGUMENT, "there is no rank ", bootstrap->rank, " of ", bootstrap->size);
    }
    if (!(options->timeout_s > 0)) fail(RP_INVALID_ARGUMENT, "the timeout must be above zero");
    *comm = create_comm(*bootstrap, *options).release();
  });
}

int32_t rp_comm_destroy(rp_comm* comm) {
  return guarded([&] {
    const std::unique_ptr<rp_comm> owner(comm);
    if (comm) comm->use_device();
  });
}

int32_t rp_alloc(rp_comm* comm, uint64_t bytes, void** memory) {
  return on_device(comm, [&] {
    require_pointers(memory);
    if (comm->allocation.start) fail(RP_UNSUPPORTED, "a device library allows one allocation at a time");
    for (const uint64_t theirs : exchange(comm->bootstrap, bytes)) {
      if (theirs != bytes) fail(RP_INVALID_ARGUMENT, "ranks asked for both ", bytes, " and ", theirs, " bytes");
    }
    comm->allocation = {comm->allocate(bytes), bytes};
    *memory = comm->allocation.start;
  });
}

int32_t rp_free(rp_comm* comm, void* memory) {
  return on_device(comm, [&] {
    if (!memory || memory != comm->allocation.start) fail(RP_INVALID_ARGUMENT, "this memory is not from rp_alloc");
    comm->finish();
    comm->release();
    comm->allocation = {};
  });
}

int32_t rp_copy(rp_comm* comm, void* to, const void* from, uint64_t bytes, int32_t direction) {
  return on_device(comm, [&] {
    if (bytes == 0) return;
    require_pointers(to, from);
    const bool inward = direction == RP_TO_LIBRARY;
    require_in_buffer(*comm, inward ? to : from, bytes);
    comm->copy(to, from, bytes, inward ? RP_TO_LIBRARY : RP_FROM_LIBRARY);
  });
}

int32_t rp_run(rp_comm* comm, const rp_call* call) {
  return on_device(comm, [&] {
    require_pointers(call);
    validate(*comm, *call);
    comm->start(*call);
  });
}

int32_t rp_synchronize(rp_comm* comm) {
  return on_device(comm, [&] { comm->finish(); });
}

int32_t rp_run_timed(rp_comm* comm, const rp_call* call, rp_timing* timing) {
  return on_device(comm, [&] {
    require_pointers(call, timing);
    validate(*comm, *call);
    *timing = comm->run_timed(*call);
  });
}
