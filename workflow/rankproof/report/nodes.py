"""A screen's nodes and links, as they are shown."""

from collections import defaultdict

from rankproof.analysis.results import Results
from rankproof.analysis.rows import Row, records
from rankproof.model.status import UNHEALTHY, Health

_ORDER = (*UNHEALTHY, Health.UNSURE)
_TITLES = {"link": "the link between {} and {}", "unexplained": "a launch on {} and {}"}


def accusations(results: Results) -> list[Row]:
    """Each has a `title`, a `verdict`, `evidence`, a `log` and a `rerun` command. Those that are sure come first."""
    nodes = [node | {"title": node["host"]} for node in records(results.nodes) if node["verdict"] != Health.GOOD]
    incidents = [
        {**incident, "title": _TITLES[incident["kind"]].format(*incident["hosts"])}
        for note in results.manifest.get("screens", ())
        for incident in note["incidents"]
    ]
    return sorted(nodes + incidents, key=lambda row: (row.get("kind") == "unexplained", _ORDER.index(row["verdict"])))


def node_map(results: Results) -> dict[str, list[Row]]:
    """By switch."""
    by_switch = defaultdict(list)
    for node in records(results.nodes):
        by_switch[node["switch"]].append(node)
    return by_switch
