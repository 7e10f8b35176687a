# Signs off a release on one node: every collective, dtype and op, then speed with error bars, then a training.
# docs/tutorial.md walks through it.

soc: host

# The results folder of the last release. Without it, this run becomes the first baseline.
# baseline: last-release

# The stack to sign off. Without it, `mpi` is the embedded MPICH, and the report says so.
# mpi:
#   site: {setup: module load openmpi}

# The least speed that you promise, whatever the baseline says.
# floors:
#   - {backends: mpi, collectives: all_reduce, min_size: 16M, busbw_gb_s: 1}

# Faults that are accepted for now; see docs/known-failures.md. Remove this one if you sign off another MPI.
known_failures:
  - backends: [mpi]
    mpi: [embedded]
    collectives: [reduce_scatter_v]
    in_place: [true]
    min_size: 512K
    message: typerep_yaksa_pack.c
    reason: MPICH 5.0.2 copies between overlapping ranges in a large in-place MPI_Reduce_scatter, and aborts

suites:
  - name: calls
    backends: [host, mpi, gloo]
    collectives: all
    ranks: [2, 3]
    counts: [4099] # per rank; a prime leaves a ragged tail
    dtypes: [int8, uint8, int32, int64, float16, bfloat16, float32, float64]
    ops: [sum, prod, min, max, avg]
    timing: 0

  - name: types
    backends: [host, mpi, gloo]
    collectives: [all_gather, all_reduce]
    ranks: [2]
    counts: [4099]
    dtypes: all
    ops: all
    timing: 0

  - name: buffers
    backends: [host, mpi, gloo]
    collectives: all
    ranks: [3]
    counts: [0, 1, 65537]
    groups: [world, [1, 2]]
    roots: [-1]
    in_place: [false, true]
    offsets: [1]
    shares: [some_empty]
    timing: 0

  # Keep `ranks` within the node's cores: a time with more ranks than cores is marked, and not compared.
  - name: speed
    backends: [host, mpi, gloo]
    collectives: [all_gather, all_reduce, reduce_scatter, broadcast, all_to_all]
    ranks: [2]
    sizes: {min: 64, max: 16M, factor: 8}
    repeats: 5 # separate launches, from which a comparison estimates the noise

  - name: soak
    backends: [host, mpi, gloo]
    collectives: [all_reduce]
    ranks: [2]
    sizes: [1M]
    data: random
    soak: 10s # a leak of memory or of file descriptors fails it too
    timing: 0

training:
  - name: training
    backends: [gloo, host]
    ranks: [1, 2]
    epochs: 20
    floor: {hits@10: 0.7}
