"""A report stays small and readable however many ranks there are."""

import json

import numpy as np

from rankproof.report import heat_maps, write_reports
from rankproof.report.findings import gather_findings
from rankproof.report.headline import timed_cases
from tests.support.reports import rank_rows, results_of, sweep, training_runs


def late(ranks, is_late):
    cases = sweep(["mpi"], ["all_reduce"], [ranks], [1024, 2048])
    return results_of(cases, ranks=[row | {"late_us": 2000.0 * is_late(row["rank"])} for row in rank_rows(cases)])


def test_a_block_of_ranks_shows_its_straggler():
    results = late(2048, lambda rank: rank == 77)
    [view] = heat_maps.rank_views(results, timed_cases(results), [])
    arrivals = view.charts[1]
    assert (arrivals.times.shape, "the longest of 8 ranks" in arrivals.title) == ((256, 2), True)
    assert [arrivals.rows[row] for row in np.flatnonzero(arrivals.times[:, 0])] == [72]


def test_a_block_of_links_shows_its_slowest():
    cases = sweep(["mpi"], ["send_recv"], [2048], [1024], pairing=1)
    ends = [row | {"peer": row["rank"] ^ 64, "time_us": 900 if row["rank"] == 77 else 10} for row in rank_rows(cases)]
    [view] = heat_maps.link_views(results_of(cases, ranks=ends))
    [links] = view.charts
    [(row, column)] = np.argwhere(links.times == 900)
    assert (links.times.shape, links.rows[row], links.columns[column], links.typical[0]) == ((256, 256), 72, 8, 10)


def test_slow_ranks_are_told_by_host(tmp_path):
    write_reports(late(64, lambda rank: rank // 8 in (2, 5)), tmp_path)
    hosts = json.loads((tmp_path / "summary.json").read_bytes())["slow_hosts"]
    assert list(hosts) == ["node2", "node5"]
    assert all(f"on {host} arrives 2.0 ms after" in text for host, text in hosts.items())
    assert "16 ranks, on node2 and node5" in (tmp_path / "report.html").read_text()


def test_a_training_too_wide_to_miss_one_rank_says_so():
    for ranks, is_told in ((4096, False), (16384, True)):
        caveats = gather_findings(results_of(training=training_runs(ranks=ranks)[0])).caveats
        assert any("lost gradient" in caveat for caveat in caveats) == is_told
