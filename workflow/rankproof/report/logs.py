"""The log files that a page links to."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from rankproof.model.stored.records import LAUNCHER_LOG, shown_tail


def log_link(log: str) -> str:
    """Always a path below the page, whatever a table that came from elsewhere says."""
    path = Path(log)
    return f"./{quote(log, errors='replace')}" if log and not path.is_absolute() and ".." not in path.parts else ""


class Logs(NamedTuple):
    """A row's own log, and that of its launcher. Only a file with something in it has a link."""

    path: str = ""
    link: str = ""
    launcher_link: str = ""
    end: str = ""  # of the first that is not empty


def logs_of(folder: Path, log: str) -> Logs:
    if not log_link(log):
        return Logs()
    beside = Path(log).with_name(LAUNCHER_LOG).as_posix()
    own, launchers = _end(folder, log), "" if beside == log else _end(folder, beside)
    return Logs(log, log_link(log) if own else "", log_link(beside) if launchers else "", own or launchers)


def _end(folder: Path, log: str) -> str:
    """A symbolic link in a folder from elsewhere must not bring one of the reader's own files into the page."""
    path = (folder / log).resolve()
    return shown_tail(path) if path.is_relative_to(folder.resolve()) and path.is_file() else ""
