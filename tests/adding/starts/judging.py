from rankproof.analysis.judging.judged import Judged
from rankproof.analysis.rows import records


def judge(results):
    if starts := records(results.starts):
        failures = [start["failure"] for start in starts if start["failure"]]
        return Judged(f"{len(starts)} starts", has_checked=True, stacks=starts, failures=failures[:1])
