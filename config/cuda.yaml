# Signs off one node with two or more NVIDIA GPUs; docs/cuda.md says what each backend needs.
# Raise `ranks` to the node's GPU count, and remove a backend that you do not ship.
soc: auto  # or a name, such as sm_90, to refuse any other GPU

suites:
  # Speed, from latency to bandwidth.
  - name: sweep
    backends: [cuda, nccl, nccl-local]
    collectives: [all_gather, all_reduce, reduce_scatter]
    algorithms: [put, get, ring]  # of the cuda all_gather; NCCL chooses its own
    ranks: [2]
    sizes: {min: 1K, max: 256M, factor: 4}

  # Every type and op, at a length that leaves a ragged tail.
  - name: types
    backends: [cuda, nccl, nccl-local]
    collectives: [all_reduce, reduce_scatter]
    ranks: [2]
    counts: [100003]
    dtypes: all
    ops: all

  # Empty and tiny buffers, off alignment and in place.
  - name: edges
    backends: [cuda, nccl, nccl-local]
    collectives: [all_gather, all_reduce, reduce_scatter]
    algorithms: [put, get, ring]
    ranks: [2]
    counts: [0, 1, 4099]
    dtypes: [int8, bfloat16]
    offsets: [0, 1]
    in_place: [false, true]

  # The collectives that only NCCL has.
  - name: nccl
    backends: [nccl, nccl-local]
    collectives: [all_gather_v, reduce_scatter_v, broadcast, reduce, gather, scatter, all_to_all, all_to_all_v, send_recv]
    ranks: [2]
    sizes: [1K, 16M]
