"""The line that each section of the page opens with."""

from collections import Counter
from dataclasses import replace

import numpy as np

from rankproof.analysis.judging.leaks import leak_count, leaking_cases
from rankproof.analysis.judging.stragglers import searched
from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, numbers_of, records
from rankproof.analysis.tables import KEY
from rankproof.model.common.phrases import counted, listing
from rankproof.model.common.units import format_size
from rankproof.model.status import FAILING, Status
from rankproof.report.answers import Answer
from rankproof.report.findings import Findings
from rankproof.report.labels import full_labels, target_labels
from rankproof.report.text import duration, figure

_NOTABLE_GROWTH_BYTES = 1024**2
_FEW_SUSPECTS = 8  # more are easier to take in by their hosts


def section_answers(results: Results, findings: Findings, best: list[Row]) -> dict[str, Answer]:
    """The other sections open with a list or a count that is its own answer."""
    return {
        "baseline": findings.speed,
        "coverage": _coverage(results),
        "speed": _speed(best),
        "ranks": _ranks(results, findings),
        "memory": _memory(results),
        "training": _training(results),
    }


def _coverage(results: Results) -> Answer:
    cases = results.cases
    ran = cases[~cases["status"].isin([Status.SKIP, Status.NOT_RUN])]
    text = f"{len(ran):,} of {counted(len(cases), 'case')} ran"
    if len(ran):
        targets = listing(list(target_labels(ran).unique()))
        text += f", covering {counted(ran['collective'].nunique(), 'collective')} on {targets}"
    return Answer("Coverage", "good" if len(ran) == len(cases) else "doubt", text)


def _speed(best: list[Row]) -> Answer:
    if not best:
        return Answer("Best", "doubt", "no time here can be trusted as a speed claim")
    peak, quickest = max(best, key=lambda row: row["busbw_gb_s"]), min(best, key=lambda row: row["quickest"]["time_us"])
    bandwidth = f"{figure(peak['busbw_gb_s'])} GB/s in {peak['collective']} on {peak['series']}"
    latency = f"{duration(quickest['quickest']['time_us'])} in {quickest['collective']} on {quickest['series']}"
    return Answer("Best", "quiet", f"{bandwidth}; {latency}")


def _ranks(results: Results, findings: Findings) -> Answer:
    kinds = searched(results)
    counts = Counter("link" if len(suspect.accused) > 1 else "rank" for suspect in findings.suspects)
    slow = [counted(count, kind) for kind, count in counts.items()]
    answer = Answer("Slow", "doubt", listing(slow))
    if len(findings.suspects) > _FEW_SUSPECTS and (hosts := _slow_hosts(findings)):
        answer = replace(answer, text=f"{answer.text}, on {hosts}")
    if not slow and kinds:
        answer = Answer("Slow", "good", f"no {' or '.join(kinds)} was found to be persistently slow")
    elif not slow:
        answer = Answer("Slow", "quiet", "ranks were not compared")
    if "link" in kinds:
        return answer
    return replace(
        answer, text=f"{answer.text}. Links were not compared: that takes a pairwise suite of 3 or more ranks"
    )


def _slow_hosts(findings: Findings) -> str:
    """Those with the most suspects first: one bad host is at an end of each of its links."""
    hosts = Counter(host for suspect in findings.suspects for host in suspect.hosts)
    return listing([host for host, _ in hosts.most_common()])


def _memory(results: Results) -> Answer:
    if leak_count(results):
        return Answer("Leaks", "bad", f"memory grew steadily in {counted(len(leaking_cases(results)), 'case')}")
    growth = np.fmax(*(numbers_of(results.ranks[f"{place}_growth_bytes"]) for place in ("host", "device")))
    text = "none; in no case did memory keep growing"
    if (growth >= _NOTABLE_GROWTH_BYTES).any():
        row = int(np.nanargmax(growth))
        case = results.ranks[KEY].iloc[[row]].merge(results.cases, on=KEY)
        largest = f"{format_size(int(growth[row]))} in {full_labels(case).iloc[0]}"
        text += f". The largest growth ({largest}) was not steady, as when a cache fills"
    return Answer("Leaks", "good", text)


def _training(results: Results) -> Answer:
    runs = results.training
    if failed := int(runs["status"].isin(FAILING).sum()):
        return Answer("Training", "bad", f"{failed} of {counted(len(runs), 'run')} did not pass")
    if not (passed := records(runs[runs["status"] == Status.PASS])):
        return Answer("Training", "doubt", "no run was checked")
    names = {run["name"] for run in passed}
    jobs = [job for job in results.manifest["config"].get("training", ()) if job["name"] in names]
    floors = dict.fromkeys(f"{metric} {limit:g}" for job in jobs for metric, limit in job.get("floor", {}).items())
    met = f"the test metrics met the floor of {listing(list(floors))}" if floors else "no floor was set for the metrics"
    agreed = "the checked gradients and losses matched one rank's, and all ranks had the same weights after every epoch"
    return Answer("Training", "good", f"in {counted(len(passed), 'run')}, {agreed}; {met}")
