"""Other tools' output, in our tables. Each tool is one module of `formats`."""

from rankproof.analysis.importing.command import command_results
from rankproof.analysis.importing.log_files import import_logs
from rankproof.analysis.importing.repeats import merge_repeats

__all__ = ["command_results", "import_logs", "merge_repeats"]
