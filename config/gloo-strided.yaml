# A real fault, so this run is meant to FAIL: Gloo in torch 2.13.0 ignores the stride of the tensor it reduces.
# With b = arange(6) + 10 * rank on 2 ranks, all_reduce(b[::2]) leaves [10, 12, 14, 3, 4, 5], not [10, 1, 14, 3, 18, 5].
# rankproof run --config config/gloo-strided.yaml
suites:
  - name: gloo-strided
    backends: [gloo]
    collectives: [all_reduce]
    ranks: [2]
    counts: [3]
    dtypes: [int64]
    in_place: [true]
    strided: [false, true] # the dense case is the control
