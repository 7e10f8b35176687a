# Where chunking and tails go wrong: lengths 0, 1, n-1 and 2^k +-1, on odd rank counts n.
# rankproof run --config config/edges.yaml
#
# `counts` are elements per rank. A short length is only ever n-1 for one rank count, so 2, 4 and 6 are all listed.
suites:
  - name: edges
    backends: [host, mpi, gloo]
    collectives: all
    ranks: [1, 3, 5, 7]
    counts: [0, 1, 2, 3, 4, 5, 6, 7, 9, 15, 17, 63, 65, 1023, 1025, 4095, 4097, 65535, 65537]
    dtypes: [float32]
    shares: [some_empty]
    roots: [-1] # the last rank
    iterations: 3 # a wrong tail is wrong every time
    timing: 0
