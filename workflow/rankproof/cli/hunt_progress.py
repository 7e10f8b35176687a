"""A line now and then about a hunt under way."""

import time
from pathlib import Path

from rankproof.evidence.journal import read_journal
from rankproof.evidence.leads import read_leads
from rankproof.model.phrases import counted
from rankproof.model.plan import RUNS
from rankproof.model.records import DONE_FILE, attempt_folders
from rankproof.model.study import Hunt

_EVERY_S = 15.0


class HuntProgress:
    def __init__(self, study: Hunt, out: Path) -> None:
        self.study, self._folder = study, out / RUNS / study.folder
        self._told = time.monotonic()

    def news(self) -> str:
        if time.monotonic() - self._told < _EVERY_S or (self._folder / DONE_FILE).exists():
            return ""
        self._told = time.monotonic()
        if not attempt_folders(self._folder):
            return ""
        try:
            journal = read_journal(self._folder, self.study.launch)
        except (OSError, ValueError):  # an attempt is just being set up
            return ""
        seconds, cases = (sum(attempt.covered.get(key, 0) for attempt in journal) for key in ("seconds", "cases"))
        failures = counted(len(read_leads(journal)), "failure")
        return f"{seconds:.0f} of {self.study.seconds:.0f} s, {counted(cases, 'case')} passed, {failures} followed up"
