# Signs off one node of NVIDIA GPUs; docs/cuda.md says what each backend needs. Remove those that you do not ship.
# For several nodes, keep nccl-native and nccl, and add to each suite `nodes: 2` and `expect: {network: IB}`.
soc: auto  # or a name, such as sm_90, to refuse any other GPU

suites:
  # Speed, from latency to bandwidth.
  - name: sweep
    backends: [nccl-native, nccl, nccl-local, cuda]
    collectives: [all_gather, all_reduce, reduce_scatter]
    algorithms: [put, get, ring]  # of the cuda all_gather; NCCL chooses its own
    ranks: all  # one per GPU
    sizes: {min: 1K, max: 256M, factor: 4}

  # Every type and op, at a length that leaves a ragged tail.
  - name: types
    backends: [nccl-native, nccl, nccl-local, cuda]
    collectives: [all_reduce, reduce_scatter]
    ranks: all
    counts: [100003]
    dtypes: all
    ops: all

  # Empty and tiny buffers, off alignment and in place.
  - name: edges
    backends: [nccl-native, nccl, nccl-local, cuda]
    collectives: [all_gather, all_reduce, reduce_scatter]
    algorithms: [put, get, ring]
    ranks: all
    counts: [0, 1, 4099]
    dtypes: [int8, bfloat16]
    offsets: [0, 1]
    in_place: [false, true]

  # The collectives that only NCCL has.
  - name: nccl
    backends: [nccl-native, nccl, nccl-local]
    collectives: [all_gather_v, reduce_scatter_v, broadcast, reduce, gather, scatter, all_to_all, all_to_all_v, send_recv]
    ranks: all
    sizes: [1K, 16M]

  # NCCL as training frameworks call it.
  - name: graphs
    backends: [nccl-native]
    collectives: [all_gather, all_reduce, reduce_scatter]
    ranks: all
    sizes: [1K, 16M]
    dtypes: [bfloat16, float8_e4m3fn]
    buffers: [ordinary, registered]
    forms: [blocking, cuda_graph]
