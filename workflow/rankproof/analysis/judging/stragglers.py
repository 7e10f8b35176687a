"""Which rank arrives late, and which link is slow. A suspect is a lead to follow; it does not change the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rankproof.analysis.results import Results
from rankproof.model.collectives import EVERY_COLLECTIVE
from rankproof.model.phrases import counted
from rankproof.model.status import Status
from rankproof.model.units import format_size

JOB = ["suite", "backend", "ranks", "mpi", "environment"]
_LOPSIDED = [name for name, collective in EVERY_COLLECTIVE.items() if collective.rooted or collective.uneven]

_JITTER_US = 100.0
# Ranks rewrite their send buffers before they arrive. This much skew is honest, where the buffers are alike and not.
_EVEN_US_PER_BYTE, _LOPSIDED_US_PER_BYTE = 2e-4, 2e-3
_LINK_JITTER_US = 20.0
_SLOW_LINK = 2.0  # times the typical link
_TURN_US = 700.0  # what a rank may wait for its turn, where there are more ranks than cores
_PERSISTENT = 0.75  # of the cases that could have shown it


@dataclass(frozen=True)
class Suspect:
    suite: str
    backend: str
    ranks: int
    accused: tuple[int, ...]  # a rank, or the two ends of a link
    text: str
    mpi: str = ""
    environment: str = ""
    hosts: tuple[str, ...] = ()  # of the accused

    @property
    def launch(self) -> tuple[object, ...]:
        """Its value on each axis of JOB."""
        return self.suite, self.backend, self.ranks, self.mpi, self.environment


def slow_ranks(results: Results) -> list[Suspect]:
    """Judged by arrival: a late rank measures the shortest time, because the others wait for it."""
    cases = results.cases[results.cases["pairing"].isna() & ~results.cases["simulated"]]
    per_byte = cases["collective"].isin(_LOPSIDED).map({True: _LOPSIDED_US_PER_BYTE, False: _EVEN_US_PER_BYTE})
    cases = cases.assign(honest_us=_JITTER_US + _turn(cases) + per_byte * cases["bytes"].astype(float))
    table = _join(cases, ["honest_us"], results.ranks, ["late_us", "steadily_late_us", "min_us"])
    # A busy machine makes any rank late now and then; a straggler is late nearly every time.
    late = table["steadily_late_us"].fillna(table["late_us"])
    usual = _usual(late, table["case"])
    # The barrier that tells who came last is itself uneven, in proportion to how slow the backend is.
    uneven = _usual(table["min_us"].fillna(0), table["case"]) / 2
    table = table.assign(excess=late - usual, allowed=table["honest_us"] + uneven + 2 * usual)
    return [
        _suspect(job, (rank,), table, f"{{}} arrives {_duration(delay)} after the others, in {share}")
        for (*job, rank), _, delay, share in _persistent(table, ["rank"])
    ]


def slow_links(results: Results) -> list[Suspect]:
    """A link is set against the others of its kind: within a host, or between hosts."""
    ends = _link_ends(results)
    if ends.empty:
        return []
    ends = ends.assign(low=ends[["rank", "peer"]].min(axis=1), high=ends[["rank", "peer"]].max(axis=1))
    links = ends.groupby(["case", "low", "high"], as_index=False).agg(
        **{name: (name, "first") for name in (*JOB, "bytes", "dtype", "oversubscribed")},
        time_us=("time_us", "max"),
        min_us=("min_us", "min"),
        hosts=("host", "nunique"),
    )
    time_us = links["time_us"].mask(links["oversubscribed"], links["min_us"])
    usual = _usual(time_us, links.groupby([*JOB, "bytes", "dtype", "hosts"]).ngroup())
    links = links.assign(excess=time_us - usual, allowed=_LINK_JITTER_US + _turn(links) + (_SLOW_LINK - 1) * usual)
    return [
        _suspect(
            job, (low, high), ends, f"the link between {{}} takes {_duration(delay)} longer than others, in {share}"
        )
        for (*job, low, high), _, delay, share in _persistent(links, ["low", "high"])
    ]


def searched(results: Results) -> list[str]:
    """Of "rank" and "link", those that were measured beside others of their kind, so that a slow one could show."""
    cases = results.cases[results.cases["pairing"].isna() & ~results.cases["simulated"]]
    arrivals = _join(cases, [], results.ranks, ["late_us"])
    links = _link_ends(results)[["rank", "peer"]].drop_duplicates()
    # Both ends of a link have a row.
    return [kind for kind, several in (("rank", arrivals["rank"].nunique() > 1), ("link", len(links) > 2)) if several]


def link_times(results: Results) -> pd.DataFrame:
    """The time that each rank measured with each peer, in pairwise suites."""
    ends = _link_ends(results)
    # Where ranks share cores, the median measures the scheduler; a slow link is slow even at its best.
    ends["time_us"] = ends["time_us"].mask(ends["oversubscribed"], ends["min_us"])
    return ends.groupby([*JOB, "bytes", "oversubscribed", "rank", "peer"])["time_us"].median().reset_index()


def _link_ends(results: Results) -> pd.DataFrame:
    cases = results.cases[results.cases["pairing"].notna() & ~results.cases["simulated"]]
    ends = _join(cases, ["dtype"], results.ranks, ["peer", "time_us", "min_us"])
    return ends[ends["rank"] != ends["peer"]]


def _usual(values: pd.Series, kinds: pd.Series) -> pd.Series:
    """The lower median of each kind, so that one of two ranks, or one of two hosts, can stand out."""
    return values.groupby(kinds).transform("quantile", 0.5, interpolation="lower")


def _turn(table: pd.DataFrame) -> pd.Series:
    return _TURN_US * table["oversubscribed"].astype(float)


def _join(cases: pd.DataFrame, axes: list[str], ranks: pd.DataFrame, figures: list[str]) -> pd.DataFrame:
    """A row for each rank of each passed case that has the first of these figures; `case` numbers the cases."""
    passed = cases.loc[cases["status"] == Status.PASS, ["case_id", *JOB, "bytes", "oversubscribed", *axes]]
    measured = ranks[["suite", "case_id", "rank", "host", *figures]].dropna(subset=figures[0])
    return measured.merge(passed.assign(case=range(len(passed))), on=["suite", "case_id"])


def _persistent(table: pd.DataFrame, subject: list[str]) -> Iterator[tuple[Any, pd.DataFrame, float, str]]:
    """Subjects whose `excess` passes what is `allowed` in most cases where a delay of that length would show."""
    keys = [*JOB, *subject]
    table = table.assign(over=table["excess"] > table["allowed"])
    for key, rows in table[table.groupby(keys)["over"].transform("any")].groupby(keys):
        over = rows[rows["over"]]
        delay, smallest = over["excess"].median(), over["bytes"].min()
        telling = rows[rows["over"] | (rows["allowed"] < delay)]
        large = telling[telling["bytes"] >= smallest]
        crowded = ", with more ranks than cores" if rows["oversubscribed"].any() else ""
        if len(over) >= _PERSISTENT * len(telling) and len(over) >= min(2, len(rows)):
            yield key, rows, delay, f"{len(over)} of {counted(len(rows), 'case')}{crowded}"
        elif len(over) == len(large) and large["bytes"].nunique() >= 3:
            yield key, rows, delay, f"all {len(large)} of its {format_size(smallest)} and larger cases{crowded}"


def _suspect(job: list[Any], accused: tuple[int, ...], rows: pd.DataFrame, finding: str) -> Suspect:
    """`finding` has a place for the accused, whose hosts are in the rows."""
    suite, backend, ranks, mpi, environment = job
    own = rows[rows["rank"].isin(accused) & (rows["host"] != "")]
    hosts: dict[int, str] = dict(own.loc[(own[JOB] == job).all(axis=1), ["rank", "host"]].itertuples(index=False))
    names = " and ".join(f"rank {rank} on {hosts[rank]}" if rank in hosts else f"rank {rank}" for rank in accused)
    where = " · ".join(filter(None, [backend, mpi, environment]))
    text = f"{finding.format(names)} (suite {suite}: {where}, {ranks} ranks)"
    return Suspect(
        suite,
        backend,
        int(ranks),
        tuple(map(int, accused)),
        text,
        mpi,
        environment,
        tuple(dict.fromkeys(hosts.values())),
    )


def _duration(time_us: float) -> str:
    return f"{time_us:.0f} µs" if time_us < 1000 else f"{time_us / 1000:.1f} ms"
