"""The facts that the first release left unsaid, or said only in a sentence. Its case ids stay as they are."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from rankproof.analysis import tables
from rankproof.model.case import Case
from rankproof.model.common.errors import UsageError
from rankproof.model.status import Doubt, Outcome

_FILLED_IN = ["pacing", "thread_level", "form", "communicator", "displacements"]
CASE_COLUMNS = ("suite", "backend", "collective", "data", "reason", "timer", *_FILLED_IN)  # to upgrade them

_BATCHING_BACKENDS = ["nccl", "rccl", "hccl"]  # whose own benchmarks time a batch of calls
_BATCHING_PROGRAM = re.compile(r"_(perf|test)(_mpi)?\b")
_ISOLATING_PROGRAM = re.compile(r"\bosu_|\bIMB-")
_DOUBTS = {
    "too few repeats": Doubt.FEW_REPEATS,
    "looks slower": Doubt.LOOKS_SLOWER,
    "launches vary.*`repeats": Doubt.NOISE,
    "launches vary.*quieter": Doubt.NOISY_MACHINE,
    "more ranks than cores|timed in the baseline": Doubt.NO_NEW_TIME,
}


def stored(cases_file: Path) -> bool:
    try:
        with cases_file.open("rb") as file:
            return b"pacing" not in file.readline()
    except OSError as error:
        raise UsageError(f"{cases_file} cannot be read: {error}") from error


def planned(config: dict[str, Any]) -> bool:
    return any("pacing" not in suite for suite in config.get("suites", ()))


def upgrade_cases(cases: pd.DataFrame, config: dict[str, Any]) -> pd.DataFrame:
    """Its own timings were isolated, and it started MPI with every thread allowed to call."""
    own = cases["data"] != ""
    by_osu = cases["reason"].str.startswith("OSU")
    batched = cases["backend"].isin(_BATCHING_BACKENDS) & ~by_osu
    for suite in config.get("suites", ()):
        command, in_suite = " ".join(suite.get("command", ())), cases["suite"] == suite["name"]
        if _ISOLATING_PROGRAM.search(command):
            batched &= ~in_suite
        elif _BATCHING_PROGRAM.search(command):
            batched |= in_suite
    # OSU and IMB put a barrier between the calls of a collective, but not between messages.
    batched |= ~cases["collective"].str.contains("gather|scatter|all_?to_?all|reduce|broadcast|bcast|barrier|^$")
    batched |= (cases["collective"] == "barrier") & ~by_osu
    upgraded = cases.copy()
    unsaid = (cases["timer"] == "tool") & (cases["pacing"] == "")
    upgraded.loc[own | unsaid, "pacing"] = "isolated"
    upgraded.loc[unsaid & batched, "pacing"] = "back_to_back"
    for axis in ("thread_level", "form", "communicator", "displacements"):
        upgraded.loc[own, axis] = getattr(Case, axis)
    upgraded.loc[own & (cases["backend"] == "mpi"), "thread_level"] = "multiple"
    return upgraded


def upgrade_ranks(ranks: pd.DataFrame) -> pd.DataFrame:
    leaked = ranks["leak_bytes"].copy()
    for place in ("host", "device"):
        told = [reason for reason in ranks["reason"].unique() if f"{place} memory leak" in reason]
        leaked = leaked.mask(ranks["reason"].isin(told), ranks[f"{place}_growth_bytes"])
    return ranks.assign(leak_bytes=leaked)


def upgrade_comparison(comparison: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    key, axes = ["suite", "case_id"], _FILLED_IN
    table = comparison.drop(columns=axes).merge(cases[[*key, *axes]].drop_duplicates(key), on=key, how="left")
    unsaid = (table["outcome"] == Outcome.INCONCLUSIVE) & (table["doubt"] == "")
    for start, doubt in _DOUBTS.items():
        table.loc[unsaid & table["reason"].str.match(start), "doubt"] = str(doubt)
    needed = table["reason"].str.extract(r"`repeats: (\d+)`", expand=False).astype("Int64")
    table["repeats_needed"] = table["repeats_needed"].mask(unsaid, needed)
    return tables.make_table(tables.COMPARISON, table)
