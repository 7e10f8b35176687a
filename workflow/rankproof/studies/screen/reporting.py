"""A screen's nodes and links, as they are shown."""

from collections import defaultdict
from collections.abc import Iterator

from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, records
from rankproof.model.common.phrases import counted, listing
from rankproof.model.status import UNHEALTHY, Health, Status
from rankproof.report.section import Line, Section, Tone
from rankproof.report.test_cases import TestCase
from rankproof.report.text import one_line
from rankproof.studies.screen import BAD_NODES
from rankproof.studies.screen.judging import Screened, screened
from rankproof.studies.screen.tables import screen_notes

_ORDER = (*UNHEALTHY, Health.UNSURE)
_TITLES = {"link": "the link between {} and {}", "unexplained": "a launch on {} and {}"}


def section(results: Results) -> Section:
    if not (notes := screen_notes(results.manifest)):
        return Section(summary={"nodes": []})
    nodes, accused = screened(results), accusations(results)
    faults, has_run = _faults(nodes, Health.WRONG, Health.HANGS), any(note["launches"] for note in notes)
    lines = [one_line(f"{row['verdict']} {row['title']}: {row['evidence']}") for row in accused]
    return Section(
        "nodes",
        "Nodes",
        template="screen/section.html.j2",
        markdown_template="screen/summary.md.j2",
        content={"screened": nodes, "notes": notes, "accused": accused, "node_map": node_map(results)},
        wrong=[f"{faults} gave wrong data, hung or crashed"] if faults else [],
        all_right="every element was right in every launch of the screen" if has_run else "",
        speed=[_speed(nodes)],
        tiles=[
            (nodes.counts[Health.GOOD], "good", "good"),
            (len(nodes.bad_hosts), "bad", "bad"),
            (nodes.counts[Health.UNSURE], "unsure", "doubt"),
        ],
        caveats=[f"In the screen, {text}." for note in notes for text in note["notes"]],
        lines=list(map(Line, lines)),
        summary={"nodes": lines},
        tests=list(_tests(results)),
        files={BAD_NODES: ",".join(nodes.bad_hosts) + "\n"},
    )


def accusations(results: Results) -> list[Row]:
    """Each has a `title`, a `verdict`, `evidence`, a `log` and a `rerun` command. Those that are sure come first."""
    nodes = [
        node | {"title": node["host"]}
        for node in records(results.study_tables["nodes"])
        if node["verdict"] != Health.GOOD
    ]
    incidents = [
        {**incident, "title": _TITLES[incident["kind"]].format(*incident["hosts"])}
        for note in screen_notes(results.manifest)
        for incident in note["incidents"]
    ]
    return sorted(nodes + incidents, key=lambda row: (row.get("kind") == "unexplained", _ORDER.index(row["verdict"])))


def node_map(results: Results) -> dict[str, list[Row]]:
    """By switch."""
    by_switch = defaultdict(list)
    for node in records(results.study_tables["nodes"]):
        by_switch[node["switch"]].append(node)
    return by_switch


def _faults(nodes: Screened, *kinds: Health) -> str:
    counts = {
        "node": sum(nodes.counts[kind] for kind in kinds),
        "link": sum(link["verdict"] in kinds for link in nodes.links),
        "launch": sum(failure["verdict"] in kinds for failure in nodes.unexplained),
    }
    return listing([counted(count, noun) for noun, count in counts.items() if count])


def _speed(nodes: Screened) -> tuple[Tone, str]:
    if slow := _faults(nodes, Health.SLOW):
        return "bad", f"the screen found {slow} slow"
    if not nodes.timed:
        return "doubt", "the screen has too few times to tell whether a node is slow"
    if unsure := nodes.counts[Health.UNSURE]:
        return "doubt", f"the screen is unsure of {counted(unsure, 'node')}"
    return "good", "no node that was timed is slower than the others"


def _tests(results: Results) -> Iterator[TestCase]:
    statuses = {Health.GOOD: Status.PASS, Health.UNSURE: Status.UNCHECKED}
    links = [row for row in accusations(results) if "hosts" in row]
    for row in [*records(results.study_tables["nodes"]), *links]:
        body = "\n".join(f"{key}: {row[key]}" for key in ("log", "rerun") if row[key])
        status = statuses.get(row["verdict"], row["verdict"])
        yield TestCase("screen", "nodes", row.get("title") or row["host"], status, row["evidence"], body)
