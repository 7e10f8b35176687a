"""nccl-tests since 2019, and rccl-tests."""

from rankproof.analysis.importing.nccl_layout import (
    USING_DEVICES,
    name_variant,
    read_devices,
    read_footer,
    read_pacing,
    read_rows,
)
from rankproof.analysis.importing.printed import Format, Run, Table, collective_name, first_match

_STARTING = r"# Collective test starting: (?:\S*/)?(\w+?)(?:_perf\w*)?\s*$"
_HEADER = r"#[ \t]+size[ \t]+count[ \t]+type[ \t].*busbw.*"


def read(lines: list[str]) -> Run:
    comments = [line for line in lines if line.startswith(("#", "rccl-tests"))]
    backend = "rccl" if first_match("^(# )?rccl-tests|Errors with asterisks", comments) else "nccl"
    named = first_match(_STARTING, comments)
    table = Table(backend, collective_name(named[1]) if named else "", pacing=read_pacing(comments))
    run = Run(f"{backend}-tests", [table])
    read_devices(run, comments)
    options = (first_match(rf"nThread.* {name}: (\d{{1,9}})", comments) for name in ("graph", "agg iters", "unalign"))
    name_variant(run, *(int(option[1]) if option else 0 for option in options))
    if version := first_match(r"ccl-tests(?: version|: Version) (\S+)", comments):
        run.versions[run.tool] = version[1]
    if library := first_match(r"ccl-library=(\d+)", comments) or first_match(r"^[NR]CCL version:? (\S+)", lines):
        run.versions[backend] = library[1]

    if header := first_match(_HEADER, comments):
        read_rows(
            run,
            lines,
            header.string,
            header[0].split()[1:],
            checked=not first_match(r"validation: 0\b", comments),
            only_in_place=bool(first_match(r"^#\s+in-place\s*$", comments)),
        )
    read_footer(run, comments)
    return run


FORMAT = Format(
    "nccl-tests, rccl-tests",
    (r"# [nr]ccl-tests version ", r"# Collective test starting: ", r"# nThreads?:? \d", USING_DEVICES, _HEADER),
    read,
)
