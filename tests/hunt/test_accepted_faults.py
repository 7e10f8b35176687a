"""Whole hunts of a simulated library: the entry that a finding offers accepts that fault, and hides no other."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from rankproof.analysis import tables
from rankproof.analysis.judging.known_failures import mark_known
from rankproof.analysis.rows import records
from rankproof.evidence.breakdowns import Breakdown
from rankproof.evidence.journal import Attempt
from rankproof.model.launch import Launch
from rankproof.model.status import Status
from rankproof.model.stored.records import LAUNCHER_LOG, Ending
from rankproof.model.work import Drawing, Probing, Trying
from rankproof.plan.known_failures import KnownFailure
from rankproof.studies.hunt.collecting import findings_of, merge_findings
from rankproof.studies.hunt.config import Settings
from rankproof.studies.hunt.drawing import Drawer
from rankproof.studies.hunt.leads import read_leads
from rankproof.studies.hunt.offered_entry import entry_for_finding
from rankproof.studies.hunt.planning import space_of
from rankproof.studies.hunt.strategy import next_launch
from rankproof.studies.hunt.study import Hunt
from rankproof.studies.hunt.tables import FINDINGS

FEW = {"dtypes": ["int32", "float32"], "send_types": "predefined", "recv_types": "predefined", "offsets": 0}
COMMON = FEW | {"collectives": ["all_reduce", "broadcast"], "ops": ["sum", "max"]}
NEIGHBOURS = FEW | {"collectives": ["neighbor_all_to_all", "neighbor_all_to_all_v"]}
RANK = SimpleNamespace(host="node", last={}, entered=1)


def one_bit(case):
    is_met = (case.collective, case.dtype) == ("all_reduce", "float32") and case.bytes > 40_000
    return is_met and (Status.FAIL, "flipped bit")


def swap(case):
    is_met = case.form != "blocking" and case.topology == "ring" and case.group_size == 2 and case.count
    return is_met and (Status.FAIL, "wrong values")


def abort(case):
    return case.collective == "all_reduce" and case.in_place and (Status.CRASH, "died of SIGABRT")


def attempt_of(launch, faults, folder):
    """As the ranks would leave it. The first of the faults that a case meets decides."""
    work, attempt = launch.work, Attempt(launch, folder, Ending.EXITED, [RANK])
    if isinstance(work, Drawing):
        drawer = Drawer(launch, work)
        cases = ((number, case) for number in range(300) if (case := drawer.draw(number)))
        attempt = replace(attempt, covered={"seconds": 1})
    else:
        cases = enumerate(work.tried if isinstance(work, Trying) else launch.cases)
    for position, case in cases:
        task = case.case_id if isinstance(work, Probing) else launch.task_ids[0]
        status, cause = next(filter(None, (fault(case) for fault in faults)), (Status.PASS, ""))
        attempt = replace(attempt, position=position)
        if status in (Status.CRASH, Status.HANG):
            return replace(attempt, breakdown=Breakdown(status, cause, cause), affected=(task,))
        attempt.leaves[task] = {0: {"status": status, "cause": cause, "reason": cause}}
        attempt = replace(attempt, finished=(*attempt.finished, task))
        if status == Status.FAIL and not isinstance(work, Probing):
            break
    return attempt


@pytest.fixture
def hunt(tmp_path):
    (tmp_path / LAUNCHER_LOG).write_text("checking")

    def findings(keys, *faults, seed=1, accepted=()):
        launches = [Launch("hunt", "mpi", ranks, work=Drawing(), seed=seed) for ranks in (2, 3)]
        settings = Settings.model_validate(keys)
        study = Hunt(tuple(replace(each, work=Drawing(space_of(settings, each))) for each in launches), "hunt", 4)
        journal = []
        while launches := next_launch(study, journal):
            journal.append(attempt_of(launches[0], faults, tmp_path))
        rows = tables.make_table(FINDINGS, findings_of(study, read_leads(journal), "", tmp_path))
        pasted = [KnownFailure.model_validate(entry_for_finding(row) | {"reason": "known"}) for row in accepted]
        entries = [entry.model_dump(mode="json", exclude_none=True) for entry in pasted]
        return merge_findings(records(mark_known(rows, entries)))

    return findings


@pytest.mark.parametrize(
    ("keys", "fault", "needs"),
    [
        (COMMON, one_bit, "float32, about "),
        (COMMON, abort, "in place"),
        (NEIGHBOURS, swap, "nonblocking, ring topology, 2 ranks"),
    ],
)
def test_an_entry_accepts_its_own_fault_with_another_seed(hunt, keys, fault, needs):
    first = hunt(keys, fault)
    assert first and all(finding["needs"].startswith(needs) for finding in first)
    assert {finding["known"] for finding in hunt(keys, fault, seed=2, accepted=first[:1])} == {"known"}


def on_broadcast(case):
    return one_bit(replace(case, collective="all_reduce")) if case.collective == "broadcast" else None


def behind_one_bit(status, cause):
    return lambda case: one_bit(case) and case.op == "max" and case.bytes > 80_000 and (status, cause)


@pytest.mark.parametrize(
    ("keys", "known", "new"),
    [
        (COMMON, one_bit, on_broadcast),
        (COMMON, one_bit, behind_one_bit(Status.CRASH, "died of SIGSEGV")),
        (COMMON, one_bit, behind_one_bit(Status.HANG, "deadlock")),
        (COMMON, one_bit, lambda case: case.bytes < 1000 and one_bit(replace(case, count=10**5))),
        (COMMON, abort, lambda case: abort(case) and case.op == "max" and (Status.CRASH, "died of SIGSEGV")),
        (NEIGHBOURS, swap, lambda case: case.topology == "line" and swap(replace(case, topology="ring"))),
    ],
    ids=["other collective", "crash behind it", "hang behind it", "other sizes", "other signal", "other topology"],
)
def test_an_entry_hides_no_other_fault(hunt, keys, known, new):
    assert "" in {finding["known"] for finding in hunt(keys, new, known, seed=2, accepted=hunt(keys, known))}
