/* The interface of every kernel library: host, CUDA, NCCL, Ascend and their simulations.
 *
 * No library links MPI: ranks find each other through two callbacks. Functions return an rp_status, and
 * rp_last_error() explains the calling thread's last failure. One thread at a time uses a communicator; ranks
 * may be processes or threads. Every wait is bounded, and after RP_TIMEOUT a communicator can only be destroyed. */
#ifndef RANKPROOF_COLLECTIVES_H
#define RANKPROOF_COLLECTIVES_H

#include "rankproof/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  RP_ALL_GATHER,
  RP_ALL_GATHER_V,
  RP_ALL_REDUCE,
  RP_REDUCE_SCATTER,
  RP_REDUCE_SCATTER_V,
  RP_BROADCAST,
  RP_REDUCE,
  RP_GATHER,
  RP_SCATTER,
  RP_ALL_TO_ALL,
  RP_ALL_TO_ALL_V,
  RP_SEND_RECV,
  RP_BARRIER
} rp_collective;

typedef enum { RP_AUTO, RP_PUT, RP_GET, RP_RING, RP_ONE_SHOT, RP_TWO_SHOT } rp_algorithm;

typedef enum {
  /* Both buffers lie in memory from rp_alloc, at the same offsets on every rank, even on a rank that has nothing
   * to send or receive. (In place, it is the larger buffer whose offset is the same.) Otherwise the buffers are
   * ordinary memory of any size, and one that holds no elements may be null. */
  RP_REGISTERED = 1,
  /* For the gathers, send is this rank's shard of recv. For scatter and the reduce_scatters, recv is this rank's
   * shard of send. Otherwise send == recv. all_to_all_v has no in-place form. */
  RP_IN_PLACE = 2,
  /* The same call will come again, so the library may record it once and replay that. */
  RP_PERSISTENT = 4
} rp_flags;

typedef enum { RP_TO_LIBRARY, RP_FROM_LIBRARY } rp_direction;

#define RP_NO_PEER (-1)

typedef struct rp_comm rp_comm;

/* The ranks of a new communicator; a subgroup is made from callbacks that span only its members. The callbacks
 * return 0 on success, and are used only inside rp_comm_create, rp_alloc and rp_free, or by a library that has no
 * barrier of its own. */
typedef struct {
  int32_t rank;
  int32_t size;
  void* context;
  int32_t (*all_gather)(void* context, const void* send, void* recv, uint64_t bytes_per_rank);
  int32_t (*barrier)(void* context);
} rp_bootstrap;

typedef struct {
  double timeout_s;       /* the longest wait without progress */
  int32_t local_rank;     /* picks the device */
  int32_t threads;        /* cores this rank may use; 0 when ranks outnumber cores */
  uint64_t staging_bytes; /* bound on a rank's staging area for ordinary buffers; 0 for the default */
} rp_options;

/* All ranks pass the same collective, algorithm, dtype, op, root, flags and count. Shards are packed in rank
 * order, buffers need only the alignment of an element, and inputs are never changed except in place. */
typedef struct {
  int32_t collective;
  int32_t algorithm;
  int32_t dtype;
  int32_t op;
  int32_t root;
  int32_t flags;
  int32_t send_to;   /* send_recv involves only the peers named, so counts may differ between pairs. */
  int32_t recv_from; /* Either may be RP_NO_PEER; both may be this rank. */
  const void* send;
  void* recv;
  uint64_t count;              /* elements of a shard; of the array for all_reduce, broadcast, reduce, send_recv */
  const uint64_t* send_counts; /* one per rank, for reduce_scatter_v and all_to_all_v */
  const uint64_t* recv_counts; /* one per rank, for all_gather_v and all_to_all_v */
} rp_call;

typedef struct {
  double wait_us; /* spent in the barrier before the call: the last rank to arrive waits least */
  double run_us;  /* the call, by the host's clock or by device events */
} rp_timing;

RP_API int32_t rp_abi_version(void);
RP_API const char* rp_last_error(void);

/* One line on what runs the kernels, such as the vector unit or the device. */
RP_API const char* rp_describe(rp_comm* comm);

/* Device memory in use, after creating the device's context if need be; 0 for a library without a device. */
RP_API int32_t rp_device_memory(int32_t local_rank, uint64_t* used_bytes, uint64_t* free_bytes);

RP_API int32_t rp_comm_create(const rp_bootstrap* bootstrap, const rp_options* options, rp_comm** comm);

/* Local: it waits for no peer, and releases what rp_alloc gave. */
RP_API int32_t rp_comm_destroy(rp_comm* comm);

/* Collective, with the same size on every rank: memory that peers can reach, aligned to 256 bytes. If one rank
 * has no room, all return RP_OUT_OF_MEMORY. Device libraries may allow only one allocation at a time. */
RP_API int32_t rp_alloc(rp_comm* comm, uint64_t bytes, void** memory);
RP_API int32_t rp_free(rp_comm* comm, void* memory);

/* A synchronous copy between ordinary host memory and memory from rp_alloc. */
RP_API int32_t rp_copy(rp_comm* comm, void* to, const void* from, uint64_t bytes, int32_t direction);

/* Starts a collective. Once rp_synchronize returns, the result is in recv and both buffers may be rewritten.
 * The host kernels finish within rp_run. */
RP_API int32_t rp_run(rp_comm* comm, const rp_call* call);
RP_API int32_t rp_synchronize(rp_comm* comm);

/* A barrier of all ranks, then rp_run and rp_synchronize, each timed natively. */
RP_API int32_t rp_run_timed(rp_comm* comm, const rp_call* call, rp_timing* timing);

#ifdef __cplusplus
}
#endif
#endif
