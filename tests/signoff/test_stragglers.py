import numpy as np
import pytest

from rankproof.analysis.judging.stragglers import link_times, slow_links, slow_ranks
from rankproof.model.calls.shares import pairing_rounds, partner
from tests.support.reports import rank_rows, results_of, sweep


def arrivals(ranks, delay):
    """Each rank arrives with some jitter, and later by `delay(rank, bytes)`."""
    cases, rng = sweep(["gloo"], ranks=[ranks]), np.random.default_rng(0)
    sizes = {case["case_id"]: case["bytes"] for case in cases}
    rows = [
        row | {"late_us": rng.exponential(15) + delay(row["rank"], sizes[row["case_id"]])} for row in rank_rows(cases)
    ]
    return results_of(cases, ranks=rows)


def pairs(ranks, time_us):
    """A pairwise suite on hosts of 8 ranks, where a link takes about `time_us(low, high)`."""
    rounds = range(pairing_rounds(ranks))
    cases = [case for pairing in rounds for case in sweep(["mpi"], ["send_recv"], [ranks], pairing=pairing)]
    pairings, rng = {case["case_id"]: case["pairing"] for case in cases}, np.random.default_rng(0)
    rows = rank_rows(cases)
    for row in rows:
        row["peer"] = partner(row["rank"], ranks, pairings[row["case_id"]])
        row["time_us"] = time_us(*sorted([row["rank"], row["peer"]])) * rng.lognormal(0, 0.1)
    return results_of(cases, ranks=rows)


def accused(suspects):
    return [suspect.accused for suspect in suspects]


@pytest.mark.parametrize("ranks", [2, 3, 64])
def test_a_late_rank_is_named(ranks):
    (suspect,) = slow_ranks(arrivals(ranks, lambda rank, _: 2000 * (rank == 1)))
    assert suspect.accused == (1,)
    assert "rank 1 on node0 arrives 2.0 ms after the others" in suspect.text


def test_every_rank_of_a_late_host_is_named():
    assert accused(slow_ranks(arrivals(16, lambda rank, _: 2000 * (rank >= 8)))) == [(rank,) for rank in range(8, 16)]


def test_a_rank_that_is_late_with_larger_arrays_only_is_named():
    assert accused(slow_ranks(arrivals(4, lambda rank, size: 3000 * (rank == 2 and size > 1024)))) == [(2,)]


def test_jitter_and_one_hiccup_accuse_nobody():
    assert not slow_ranks(arrivals(256, lambda *_: 0))
    assert not slow_ranks(arrivals(4, lambda rank, size: 5000 * (rank == 2 and size == 1024)))


@pytest.mark.parametrize("ranks", [3, 4, 16])
def test_a_slow_link_is_named_and_no_rank(ranks):
    results = pairs(ranks, lambda *link: 500 if link == (0, 2) else 50)
    assert accused(slow_links(results)) == [(0, 2)]
    assert not slow_ranks(results)
    assert len(link_times(results).drop_duplicates(["rank", "peer"])) == ranks * (ranks - 1)


def test_links_between_hosts_are_set_against_each_other():
    def usual(low, high):
        return 50 if low // 8 == high // 8 else 400

    assert not slow_links(pairs(16, usual))
    assert accused(slow_links(pairs(16, lambda *link: usual(*link) * (4 if link == (1, 2) else 1)))) == [(1, 2)]
