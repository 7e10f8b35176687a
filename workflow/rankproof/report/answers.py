"""The two answers that every report opens with: are the results right, and are they fast?"""

from dataclasses import dataclass
from typing import Literal

from rankproof.analysis.comparing.sides import Sides
from rankproof.analysis.judging import floors
from rankproof.analysis.judging.screened import Screened
from rankproof.analysis.judging.verdict import Verdict
from rankproof.analysis.results import Results
from rankproof.model.phrases import counted, listing
from rankproof.model.status import BROKEN, Health, Outcome, Status

Tone = Literal["bad", "doubt", "good", "quiet"]

_SYMBOLS = {"bad": "✕", "doubt": "?", "good": "✓", "quiet": "\u2013"}  # from worst to best
_TIMED = (Outcome.REGRESSED, Outcome.INCONCLUSIVE, Outcome.IMPROVED, Outcome.SAME)


@dataclass(frozen=True)
class Answer:
    topic: str
    tone: Tone
    text: str

    @property
    def symbol(self) -> str:
        return _SYMBOLS[self.tone]


def heading(verdict: Verdict) -> Answer:
    """The verdict as it is shown: a run with planted faults gets no green tick."""
    note = "with planted faults" if verdict.injected else ""
    tone: Tone = "bad" if verdict.failures else "good" if verdict.passed and not note else "doubt"
    return Answer(verdict.word, tone, note)


def correctness(results: Results, verdict: Verdict) -> Answer:
    counts, total = verdict.unexpected, sum(verdict.counts.values())
    too_slow, idle_floors = _floor_counts(results)
    parts: list[tuple[Tone, str]] = []
    if broken := sum(counts[status] for status in BROKEN) - too_slow:
        parts.append(("bad", f"{broken:,} of {counted(total, 'case')} failed"))
    if unreached := counts[Status.NOT_RUN] - idle_floors:
        parts.append(("bad", f"{unreached:,} of {counted(total, 'case')} did not run"))
    hunted = verdict.hunted
    if hunted and hunted.findings:
        parts.append(("bad", f"the hunt found {counted(hunted.findings, 'fault')}, {hunted.confirmed} confirmed"))
    nodes = verdict.screened
    if nodes and (faults := _screen_faults(nodes, Health.WRONG, Health.HANGS)):
        parts.append(("bad", f"{faults} gave wrong data, hung or crashed"))
    if known_count := verdict.known.total() + (hunted.known if hunted else 0):
        known = counted(known_count, "known failure")
        parts.append(("doubt", known if parts else f"nothing failed but {known}"))
    if parts:
        return joined("Correctness", parts)
    if nodes and not total and results.nodes["launches"].sum():
        return Answer("Correctness", "good", "every element was right in every launch of the screen")
    if hunted and hunted.passed and not total:
        return Answer("Correctness", "good", f"the hunt found no fault in {counted(hunted.passed, 'drawn case')}")
    if not (counts[Status.PASS] or (too_slow and not counts[Status.UNCHECKED] and _checked_by_us(results))):
        return Answer("Correctness", "doubt", "no data was checked")
    if verdict.by_exit_status and verdict.by_exit_status >= counts[Status.PASS]:
        return Answer("Correctness", "good", "every command exited with status 0; rankproof checked no data")
    if results.manifest["source"] == "import":
        return Answer("Correctness", "good", "the imported logs report no wrong data")
    if results.cases.empty:
        return Answer("Correctness", "good", "every training run agreed across its ranks")
    if counts[Status.UNCHECKED] or counts[Status.SKIP] or not _checked_by_us(results):
        return Answer("Correctness", "good", "every case that was checked was right")
    return Answer("Correctness", "good", "every element was right on every rank")


def speed(results: Results, verdict: Verdict, sides: Sides) -> Answer:
    parts = _against_old(verdict, sides) if verdict.outcomes else []
    if baseline := results.manifest.get("baseline"):
        parts += [("bad", failure) for failure in baseline.get("kept_failures", ())]
        parts += [("doubt", text) for text, _ in baseline.get("kept_questions", ())]
    too_slow, idle_floors = _floor_counts(results)
    if too_slow:
        parts.append(("bad", f"{counted(too_slow, 'case')} missed a floor"))
    if idle_floors:
        parts.append(("bad", f"{counted(idle_floors, 'floor')} judged nothing"))
    if results.manifest["config"].get("floors") and not results.manifest.get("only") and not verdict.failures:
        known = "but for known failures, " if verdict.known else ""
        parts.append(("good", f"{known}every floor was met"))
    if nodes := verdict.screened:
        parts.append(_screen_speed(nodes))
    return joined("Speed", parts or [("quiet", "not compared with another stack")])


def _screen_faults(nodes: Screened, *kinds: Health) -> str:
    counts = {
        "node": sum(nodes.counts[kind] for kind in kinds),
        "link": sum(link["verdict"] in kinds for link in nodes.links),
        "launch": sum(failure["verdict"] in kinds for failure in nodes.unexplained),
    }
    return listing([counted(count, noun) for noun, count in counts.items() if count])


def _screen_speed(nodes: Screened) -> tuple[Tone, str]:
    if slow := _screen_faults(nodes, Health.SLOW):
        return "bad", f"the screen found {slow} slow"
    if not nodes.timed:
        return "doubt", "the screen has too few times to tell whether a node is slow"
    if unsure := nodes.counts[Health.UNSURE]:
        return "doubt", f"the screen is unsure of {counted(unsure, 'node')}"
    return "good", "no node that was timed is slower than the others"


def _against_old(verdict: Verdict, sides: Sides) -> list[tuple[Tone, str]]:
    slower, inconclusive, faster, same = (verdict.outcomes.get(outcome, 0) for outcome in _TIMED)
    if not (timed := slower + inconclusive + faster + same):
        return [("doubt", "not compared, since no case has a time on both sides")]
    undecided = verdict.compared.open_cases
    of_all = f"of {counted(timed, 'case')}"
    parts: list[tuple[Tone, str]] = []
    if slower:
        parts.append(("bad", f"{sides.new} is slower than {sides.old} in {slower:,} {of_all}"))
    if undecided:
        parts.append(("doubt", f"not decided for {undecided:,} {of_all}"))
    if not slower and (faster or same):
        parts.append(("good", f"{sides.new} is no slower than {sides.old} in {faster + same:,} {of_all}"))
    if not slower and (bounded := inconclusive - undecided):
        parts.append(("good", f"within twice the threshold in {bounded:,} {of_all}"))
    if faster:
        parts.append(("good", f"faster in {faster:,}"))
    return parts


def _floor_counts(results: Results) -> tuple[int, int]:
    """The cases that missed a floor, which are the only failures with a time; and the floors that judged nothing."""
    cases = results.cases[results.cases["known"] == ""]
    too_slow = (cases["status"] == Status.FAIL) & cases["time_us"].notna()
    idle = (cases["status"] == Status.NOT_RUN) & (cases["suite"] == floors.SUITE) & (cases["backend"] == "")
    return int(too_slow.sum()), int(idle.sum())


def _checked_by_us(results: Results) -> bool:
    cases = results.cases
    return bool((cases["data"][cases["status"] != Status.NOT_RUN] != "").all())


def joined(topic: str, parts: list[tuple[Tone, str]]) -> Answer:
    ordered = sorted(parts, key=lambda part: list(_SYMBOLS).index(part[0]))
    return Answer(topic, ordered[0][0], "; ".join(text for _, text in ordered))
