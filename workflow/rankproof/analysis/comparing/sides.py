"""What a comparison's two sides are called, and how it was made: against a baseline, or within one run."""

from dataclasses import dataclass

from rankproof.analysis.results import Difference, Manifest


@dataclass(frozen=True)
class Sides:
    old: str
    new: str
    title: str
    threshold: float | None  # the first release did not record that of `rankproof compare`
    differences: list[Difference]


def sides_of(manifest: Manifest) -> Sides:
    if versus := manifest.get("versus"):
        old, new = versus["old"], versus["new"]
        return Sides(old, new, f"{new} against {old}", manifest["config"]["threshold"], versus["differences"])
    names = "the baseline", "this run", "Against the baseline"
    if baseline := manifest.get("baseline"):
        return Sides(*names, baseline.get("threshold"), baseline["differences"])
    return Sides(*names, None, [])
