# Two nodes of a Slurm cluster. docs/clusters.md has the rest.
#   from a login node:     rankproof run --config slurm.yaml --executor slurm
#   in one allocation:     salloc --nodes 2 --exclusive rankproof run --config slurm.yaml

soc: host

# Shell lines that run before anything is probed, built or launched.
# setup:
#   - source /etc/profile.d/modules.sh
#   - export GLOO_SOCKET_IFNAME=ib0

# The installations to validate, side by side. Without them, `mpi` is the embedded MPICH.
# mpi:
#   openmpi: {setup: module load openmpi}
#   mpich: {launcher: /opt/mpich/bin/mpiexec}

# Sets of variables; each is a further axis.
# environments:
#   default: {}
#   tcp: {UCX_TLS: "tcp,self"}

suites:
  - name: across
    backends: [mpi, gloo]
    collectives: [all_gather, all_reduce, reduce_scatter, all_to_all]
    sizes: {min: 64, max: 16M, factor: 8}
    nodes: [2]
    ranks_per_node: [1, 2]
    # partition: batch
    # account: my-project
    # time: 30m # otherwise it follows from the cases

  # Every pair of ranks, to find a slow link.
  - name: links
    backends: [mpi]
    pairwise: true
    sizes: [1K, 1M]
    nodes: [2]
    ranks_per_node: [2]

training:
  - name: training
    backends: [gloo]
    nodes: [2]
    ranks_per_node: [1]
    epochs: 20
    floor: {hits@10: 0.7}
