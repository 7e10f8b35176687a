"""The JSON file that nccl-tests writes with -J. Its rows get the ids that the same run's text would give."""

from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json

from rankproof.analysis.importing.nccl_layout import judge, name_variant, replace_cpu_time, set_world
from rankproof.analysis.importing.printed import (
    BACK_TO_BACK,
    Format,
    Row,
    Run,
    Table,
    dtype_name,
    program_collective,
    quote,
    unreadable_row,
)

_BANDWIDTH_KEYS = AliasChoices("average_bus_bandwidth", "average_bus_bandwidith")  # so spelt by early versions
_Count = Annotated[int, Field(ge=0, le=2**62)]
_Several = Annotated[int, Field(ge=1, le=256)]


class _Device(BaseModel):
    """The first GPU of a process."""

    group: int = 0
    hostname: str
    device_info: str = ""


class _Settings(BaseModel):
    nthreads: _Several = 1
    ngpus: _Several = 1
    validation: int = 0
    graph: int = 0
    aggregated_iterations: int = 1
    blocking_collectives: bool = False
    devices: list[_Device] = []


class _Closing(BaseModel):
    count: int = 0
    okay: bool | str = Field(union_mode="left_to_right")  # also "unchecked"


class _Report(BaseModel):
    args: list[str] = []
    nccl_version: int | None = None
    config: _Settings = _Settings()
    results: list[dict[str, Any]] = []
    out_of_bounds: _Closing | None = None
    average_bus_bandwidth: _Closing | None = Field(None, validation_alias=_BANDWIDTH_KEYS)
    errors: list[str] = []


class _Axes(BaseModel):
    size: _Count
    type: str
    redop: str
    root: Annotated[int, Field(le=2**31)]


class _Figures(BaseModel):
    time: float = Field(ge=0, allow_inf_nan=False, validation_alias=AliasChoices("time", "cpu_time"))
    alg_bw: float
    bus_bw: float
    nwrong: _Count | None


def read(lines: list[str]) -> Run:
    table = Table("nccl")
    run = Run("nccl-tests", [table])
    try:
        # A run that was killed leaves the start of a file.
        report = _Report.model_validate(from_json("\n".join(lines), allow_partial=True))
    except ValidationError as error:
        run.cut_short = f"its JSON is cut short or garbled at {'.'.join(map(str, error.errors()[0]['loc']))}"
        return run
    except ValueError as error:
        run.cut_short = f"its JSON is garbled: {error}"
        return run

    _read_setup(run, report)
    table.rows = [row for result in report.results for row in _rows(run, result, bool(report.config.validation))]
    if not report.out_of_bounds:
        run.cut_short = "it has no closing `out_of_bounds`"
    elif not table.rows:
        run.cut_short = "it holds no row"
    if report.out_of_bounds and (report.out_of_bounds.count or report.out_of_bounds.okay is not True):
        run.failure = f"{report.out_of_bounds.count} out of bounds values"
    elif report.average_bus_bandwidth and report.average_bus_bandwidth.okay is False:
        run.failure = "the average bus bandwidth is under NCCL_TESTS_MIN_BW"
    if any(report.errors):
        run.doubt = f"NCCL's last error was: {quote(' '.join(report.errors))}"
    return run


def _read_setup(run: Run, report: _Report) -> None:
    table, settings = run.tables[0], report.config
    table.collective = program_collective(report.args[0]) if report.args else ""
    table.pacing = "" if settings.blocking_collectives else BACK_TO_BACK  # the file does not say which way it blocked
    if report.nccl_version:
        run.versions["nccl"] = str(report.nccl_version)
    if settings.devices:
        gpus = settings.nthreads * settings.ngpus
        set_world(run, len(settings.devices) * gpus, groups=len({device.group for device in settings.devices}))
        for device in settings.devices:
            run.devices.setdefault(device.hostname, []).extend([device.device_info] * gpus)
    name_variant(run, settings.graph, settings.aggregated_iterations)


def _rows(run: Run, result: dict[str, Any], checked: bool) -> list[Row]:
    try:
        axes = _Axes.model_validate(result)
    except ValidationError:
        return [unreadable_row(None, to_json(result).decode())]
    rows = []
    for place in ("out_of_place", "in_place"):
        if place == "out_of_place" and place in result and result[place] is None:  # only in place was run
            continue
        try:
            figures = _Figures.model_validate(result.get(place))
        except ValidationError:
            row = unreadable_row(axes.size, to_json(result).decode())
        else:
            row = Row(axes.size, figures.time, bandwidths=(figures.alg_bw, figures.bus_bw))
            if figures.nwrong or (checked and figures.nwrong == 0):
                judge(row, {"#wrong": str(figures.nwrong)}, None)
            if "cpu_time" in result[place]:
                replace_cpu_time(run, row)
        row.dtype, row.in_place = dtype_name(axes.type), place == "in_place"
        row.op = "" if axes.redop == "none" else axes.redop
        row.root = axes.root if axes.root >= 0 else None
        rows.append(row)
    return rows


_AS_WRITTEN = r'(?:"version":\s*\S{1,9},\s*)?"start_time":\s*"[^"]*",\s*"args"'
_SORTED = r'"args":\s*\[[^]]{0,5000}\],\s*"average_bus_bandw'  # as after `jq -S`

FORMAT = Format("nccl-tests' JSON", (rf"\{{\s*(?:{_AS_WRITTEN}|{_SORTED})",), read, shows_deaths=False)
