"""nccl-tests until 2018: other names for the columns, times in ms, and no `#` before the banner or the footer."""

from rankproof.analysis.importing.nccl_layout import USING_DEVICES, read_devices, read_footer, read_pacing, read_rows
from rankproof.analysis.importing.printed import Format, Run, Table, first_match

_BANNER = r"nThread(?<!# nThread) \d+ nGpus "
_COMPILED = r"# NCCL Tests compiled with NCCL (\S+)"
_HEADER = r"#[ \t]+bytes[ \t]+N[ \t]+type[ \t].*busbw.*"
_LATER_NAMES = {"bytes": "size", "N": "count", "op": "redop", "res": "error"}


def read(lines: list[str]) -> Run:
    table = Table("nccl", pacing=read_pacing(lines))
    run = Run("nccl-tests", [table])
    read_devices(run, lines)
    if compiled := first_match(_COMPILED, lines):
        run.versions["nccl"] = compiled[1]
    if header := first_match(_HEADER, lines):
        columns = [_LATER_NAMES.get(column, column) for column in header[0].split()[1:]]
        checked = not first_match(r"validation: 0\b", lines)
        read_rows(run, lines, header.string, columns, checked=checked)
    for row in table.rows:
        if row.time_us:
            row.time_us = round(row.time_us * 1000, 3)
        if row.time_us and row.bandwidths:
            # Its algbw of all_gather and reduce_scatter leaves out a rank's own shard.
            row.bandwidths = ((row.size or 0) / row.time_us / 1e3, row.bandwidths[1])
    read_footer(run, lines)
    return run


FORMAT = Format("nccl-tests of 2018", (_BANNER, _COMPILED, _HEADER), read, borrowed=(USING_DEVICES,))
