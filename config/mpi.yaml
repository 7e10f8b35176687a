# Checks and times one MPI, and needs no torch. docs/tutorial.md goes on from here.
soc: host

# Name yours. Without it, the embedded MPICH is tested, and the report says so.
# mpi:
#   site: {launcher: /opt/openmpi/bin/mpiexec}

suites:
  - name: calls
    backends: [mpi]
    collectives: all
    ranks: [2, 3]
    counts: [4099] # per rank; a prime leaves a ragged tail
    dtypes: [int32, float64]
    timing: 0

  - name: speed
    backends: [mpi]
    collectives: [all_gather, all_reduce, broadcast]
    ranks: all # one per core
    sizes: {min: 64, max: 4M, factor: 16}
    repeats: 5 # separate launches, from which a comparison estimates the noise
