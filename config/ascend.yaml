# Signs off one Ascend node: our SDMA or URMA kernels, and HCCL through torch_npu. See docs/ascend.md.
#
#   source /usr/local/Ascend/cann/set_env.sh
#   rankproof run --config config/ascend.yaml
#
# With no NPU, name a SoC below, change `ascend` to `ascend-sim` and remove the HCCL suites.

soc: auto                      # or Ascend910B1, Ascend910_9392, Ascend950PR_9599, ...

suites:
  - name: kernels-sweep
    backends: [ascend]
    collectives: [all_gather]
    algorithms: [put, get, ring]
    ranks: [2, 8]              # one NPU each
    sizes: {min: 1K, max: 256M, factor: 4}

  - name: kernels-edges        # odd rank counts, short tails and unaligned buffers
    backends: [ascend]
    collectives: [all_gather]
    algorithms: [put, get, ring]
    ranks: [3]
    counts: [0, 1, 31, 65537]
    dtypes: [uint8, float32]
    offsets: [0, 1]
    in_place: [false, true]

  - name: hccl-sweep
    backends: [hccl]
    collectives: [all_gather, all_reduce, reduce_scatter, broadcast, all_to_all]
    ranks: [8]
    sizes: {min: 1K, max: 256M, factor: 4}
    timeout: 180               # HCCL connects the ranks during its first collective

  - name: hccl-reductions
    backends: [hccl]
    collectives: [all_reduce, reduce_scatter]
    ranks: [8]
    sizes: [1M]
    dtypes: [float32, float16, bfloat16, int32]
    ops: [sum, min, max]
    timeout: 180
