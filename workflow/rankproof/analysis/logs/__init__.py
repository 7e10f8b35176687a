"""Other tools' output, in our tables. Each tool is one module of `formats`."""

from rankproof.analysis.logs.command import command_results
from rankproof.analysis.logs.importing import import_logs
from rankproof.analysis.logs.repeats import merge_repeats

__all__ = ["command_results", "import_logs", "merge_repeats"]
