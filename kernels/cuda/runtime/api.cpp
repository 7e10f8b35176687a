// The C interface, for every library on the CUDA runtime.
#include <random>

#include "bootstrap.hpp"
#include "runtime/call.hpp"

using namespace rankproof;

uint64_t gpu::process_token() {
  static const uint64_t token = uint64_t{std::random_device{}()} << 32 | std::random_device{}();
  return token;
}

rp_comm::rp_comm(const rp_bootstrap& bootstrap, const rp_options& options)
    : bootstrap(bootstrap), timeout_s(std::min(options.timeout_s, 1e9)) {
  all_or_none(bootstrap, [&] {
    device = std::make_shared<gpu::Device>(options.local_rank);
    gpu::load_check_kernels();
  });
  description = device->describe();
}

namespace {

template <class... Pointers>
void require_pointers(Pointers... pointers) {
  if (!(pointers && ...)) fail(RP_INVALID_ARGUMENT, "a required pointer is null");
}

template <class Body>
int32_t on_device(rp_comm* comm, Body&& body) {
  const int32_t status = guarded([&] {
    require_pointers(comm);
    if (comm->timed_out) fail(RP_TIMEOUT, "this communicator has timed out, and can only be destroyed");
    comm->device->use();
    body();
  });
  if (status == RP_TIMEOUT) comm->timed_out = true;
  return status;
}

void require_in_buffer(const rp_comm& comm, const void* start, uint64_t bytes) {
  if (!comm.buffer || !comm.buffer->holds(start, bytes)) {
    fail(RP_INVALID_ARGUMENT, "a copy of ", bytes, " bytes does not lie in memory from rp_alloc");
  }
}

}  // namespace

int32_t rp_abi_version() { return RP_ABI_VERSION; }

const char* rp_last_error() { return last_error().c_str(); }

const char* rp_describe(rp_comm* comm) { return comm ? comm->description.c_str() : ""; }

int32_t rp_device_memory(int32_t local_rank, uint64_t* used_bytes, uint64_t* free_bytes) {
  return guarded([&] {
    require_pointers(used_bytes, free_bytes);
    gpu::select_device(local_rank);
    size_t free = 0, total = 0;
    gpu::cuda_check(cudaMemGetInfo(&free, &total), "measure the GPU's memory");
    *used_bytes = total - free;
    *free_bytes = free;
  });
}

int32_t rp_comm_create(const rp_bootstrap* bootstrap, const rp_options* options, rp_comm** comm) {
  return guarded([&] {
    require_pointers(bootstrap, options, comm);
    require_pointers(bootstrap->all_gather);
    if (bootstrap->rank < 0 || bootstrap->rank >= bootstrap->size) {
      fail(RP_INVALID_ARGUMENT, "there is no rank ", bootstrap->rank, " of ", bootstrap->size);
    }
    if (bootstrap->size > gpu::kMaxRanks) {
      fail(RP_UNSUPPORTED, "the GPU libraries take at most ", gpu::kMaxRanks, " ranks, not ", bootstrap->size);
    }
    if (!(options->timeout_s > 0)) fail(RP_INVALID_ARGUMENT, "the timeout must be above zero");
    *comm = gpu::create_comm(*bootstrap, *options).release();
  });
}

int32_t rp_comm_destroy(rp_comm* comm) {
  return guarded([&] {
    const std::unique_ptr<rp_comm> owner(comm);
    if (comm) comm->device->use();
  });
}

int32_t rp_alloc(rp_comm* comm, uint64_t bytes, void** memory) {
  return on_device(comm, [&] {
    require_pointers(memory);
    if (comm->buffer) fail(RP_UNSUPPORTED, "the GPU libraries allow one allocation at a time");
    try {
      all_or_none(comm->bootstrap, [&] { comm->buffer.emplace(*comm->device, bytes); });
      for (const uint64_t theirs : exchange(comm->bootstrap, bytes)) {
        if (theirs != bytes) fail(RP_INVALID_ARGUMENT, "ranks asked for both ", bytes, " and ", theirs, " bytes");
      }
      comm->share_buffer();
    } catch (...) {
      comm->buffer.reset();
      throw;
    }
    *memory = comm->buffer->data();
  });
}

int32_t rp_free(rp_comm* comm, void* memory) {
  return on_device(comm, [&] {
    if (!comm->buffer || memory != comm->buffer->data()) fail(RP_INVALID_ARGUMENT, "this memory is not from rp_alloc");
    comm->finish();
    comm->unshare_buffer();
    comm->buffer.reset();
  });
}

int32_t rp_copy(rp_comm* comm, void* to, const void* from, uint64_t bytes, int32_t direction) {
  return on_device(comm, [&] {
    if (bytes == 0) return;
    require_pointers(to, from);
    const bool inward = direction == RP_TO_LIBRARY;
    require_in_buffer(*comm, inward ? to : from, bytes);
    comm->device->copy(to, from, bytes, inward ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);
  });
}

int32_t rp_run(rp_comm* comm, const rp_call* call) {
  return on_device(comm, [&] {
    require_pointers(call);
    gpu::validate(*comm, *call);
    comm->start(*call);
  });
}

int32_t rp_synchronize(rp_comm* comm) {
  return on_device(comm, [&] { comm->finish(); });
}

int32_t rp_run_timed(rp_comm* comm, const rp_call* call, rp_timing* timing) {
  return on_device(comm, [&] {
    require_pointers(call, timing);
    gpu::validate(*comm, *call);
    *timing = comm->run_timed(*call);
  });
}

// Not part of the interface: the yardstick of benchmarks/gpu.py. It copies twice and times the second copy, so that
// the time to submit it is hidden, as a barrier hides it for a collective.
extern "C" RP_API int32_t rp_gpu_time_copy(rp_comm* comm, void* to, const void* from, uint64_t bytes, double* time_us) {
  return on_device(comm, [&] {
    require_pointers(time_us);
    require_in_buffer(*comm, to, bytes);
    require_in_buffer(*comm, from, bytes);
    const gpu::Device& device = *comm->device;
    for (const gpu::Mark mark : {gpu::kStarted, gpu::kFinished}) {
      gpu::cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, device.stream()), "copy");
      device.mark(mark);
    }
    device.wait();
    *time_us = device.microseconds(gpu::kStarted, gpu::kFinished);
  });
}
