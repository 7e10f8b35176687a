"""The faults that `inject` can plant, to try the pipeline itself."""

from rankproof.model.calls.conditions import CONDITIONS

CONDITION_FAULTS = {f"only_{condition}": condition for condition in CONDITIONS}

PROCESS_FAULTS = {
    "hang": "a rank never arrives",
    "crash": "a rank dies of a signal",
    "exit": "a rank leaves with status 0",
    "wrong_world": "one rank too many is started",
}

CASE_FAULTS = {
    "flip_bit": "one flipped bit in the last element",
    "swap_shards": "two shards change places",
    "shift": "the output is shifted by one element",
    "stale": "the output is the previous iteration's",
    "drop_rank": "a rank's input is left out",
    "double_rank": "a rank's input is counted twice",
    "overrun": "a write past the end of the output",
    "overread": "a read past the end of the input",
    "clobber_input": "the input is overwritten",
    "intermittent": "a flipped bit in 1 iteration of 20",
    "skip_call": "the collective returns at once, on every rank",
    "deadlock": "every rank arrives and none leaves",
    "leak": "a rank keeps 1 MiB per call",
    "delay": "a rank is late, or with `peer` a link is slow",
    **{name: f"a flipped bit, only {CONDITIONS[condition]}" for name, condition in CONDITION_FAULTS.items()},
    **PROCESS_FAULTS,
}

TRAINING_FAULTS = {
    "drop_rank": "a rank's gradient is left out",
    "sum_not_mean": "gradients are summed where the mean belongs",
    **PROCESS_FAULTS,
}
