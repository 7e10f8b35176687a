"""The network that each launch used: in the manifest, and against what its suite expects."""

from collections.abc import Iterable

import pandas as pd

from rankproof.analysis.results import LaunchNote, Manifest
from rankproof.evidence.networks import Connections
from rankproof.model.plan import RUNS, Plan
from rankproof.model.status import Status

UNEXPECTED = "unexpected network"
_SHARED_AXES = ("suite", "backend", "mpi", "environment")


def note_network(note: LaunchNote, connections: Iterable[Connections]) -> None:
    connections = list(connections)
    if networks := sorted({each.network for each in connections} - {""}):
        note["networks"] = networks
        note["transports"] = sorted({transport for each in connections for transport in each.transports})


def apply_expectations(cases: pd.DataFrame, manifest: Manifest, plan: Plan) -> pd.DataFrame:
    """A network that NCCL did not name is not the expected one. A time on another says nothing of the stack."""
    expected = {
        suite["name"]: suite["expect"]["network"] for suite in plan.config.get("suites", ()) if "expect" in suite
    }
    networks = {note["folder"]: note.get("networks", []) for note in manifest["launches"]}
    cases = cases.copy()
    for launch in (launch for launch in plan.runnable if launch.suite in expected):
        wanted, used = expected[launch.suite], networks.get(f"{RUNS}/{launch.folder}", [])
        if used and all(network.lower().startswith(wanted.lower()) for network in used):
            continue
        rows = cases["status"].isin([Status.PASS, Status.UNCHECKED]) & (cases["nodes"] == launch.placement.nodes)
        if launch.cases:  # a command's rows have ids of their own
            rows &= cases["case_id"].isin(launch.task_ids)
        for axis in _SHARED_AXES:
            rows &= cases[axis] == getattr(launch, axis)
        found = f"NCCL used {' and '.join(used)}" if used else "NCCL's log names none"
        cases.loc[rows, ["status", "cause", "reason"]] = (
            Status.FAIL,
            UNEXPECTED,
            f"the network should be {wanted}, but {found}",
        )
        cases.loc[rows, ["time_us", "algbw_gb_s", "busbw_gb_s"]] = None
    return cases
