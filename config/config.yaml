# The default validation. docs/config.md describes every key; `rankproof doctor` says what this machine can run.

# What the kernels are built for: auto, host, sm_90, Ascend910B1, Ascend950PR_9599, ... or a list of them.
soc: auto

# The same seed gives the same data.
seed: 0

# To compare with an earlier results folder, name it here. Each timed suite then has 5 launches.
# baseline: last-release

# A suite's cases are every combination of its lists. Your own list of suites replaces this one.
suites:
  - name: sweep
    backends: [host, mpi, gloo] # also cuda, nccl, nccl-local, ascend, hccl, rankproof, cuda-sim, ascend-sim
    collectives: [all_gather, all_reduce, reduce_scatter] # or `all` that each backend has
    algorithms: [put, get, ring] # of the host all_gather; elsewhere the library chooses
    ranks: [2, 4]
    sizes: {min: 64, max: 16M, factor: 4} # bytes of the whole array, as in nccl-tests
    dtypes: [float32]
    ops: [sum]
    timeout: 60 # seconds that a case may go without progress

# A real training job on a generated graph: every rank must end with the same weights.
training:
  - name: smoke
    backends: [gloo]
    ranks: [2]
    epochs: 20
    floor: {hits@10: 0.7} # chance is 0.05
