"""Logs in each tool's layout, with made-up figures."""

from pathlib import Path

from rankproof.analysis.importing import import_logs

NEW_COLUMNS = "size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
OLD_COLUMNS = "size count type redop time algbw busbw error time algbw busbw error"


def nccl_row(size=1024, time=10.0, wrong=0, dtype="float"):
    return f"  {size} {size // 4} {dtype} sum -1  {time} 0.00 0.00 {wrong}  {time + 1} 0.00 0.00 0"


def nccl_log(*rows, columns=NEW_COLUMNS, name="all_reduce", footer="0 OK", validation=1, device="NVIDIA H100"):
    lines = [f"# Collective test starting: {name}_perf"] * bool(name)
    lines += [f"# nThread 1 nGpus 1 minBytes 8 maxBytes 1024 validation: {validation}", "# Using devices"]
    lines += [f"#  Rank  {rank} Group  0 Pid 7{rank} on gpu1 device  {rank} [0x1{rank}] {device}" for rank in range(2)]
    lines += [f"#   {columns}", *rows]
    return "\n".join(lines + [f"# Out of bounds values : {footer}"] * bool(footer)) + "\n"


def osu_log(title, header, *rows):
    return "\n".join([f"# OSU MPI {title} Test v7.4", header, *rows]) + "\n"


def imb_log(name, *rows, version="2021.8", extra="", ranks=4):
    lines = [
        f"#    Intel(R) MPI Benchmarks {version}, MPI-1 part",
        f"# Benchmarking {name} ",
        f"# #processes = {ranks}",
    ]
    lines += [f"  #bytes #repetitions t_min[usec] t_max[usec] t_avg[usec] {extra}", *rows]
    return "\n".join([*lines, "# All processes entering MPI_Finalize"]) + "\n"


def hccl_log(*rows, largest=4096):
    banner = f"the minbytes is 1024, maxbytes is {largest}, iters is 20, warmup_iters is 5"
    return "\n".join([banner, "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:", *rows])


def pto_log(*lines, closing="All demos PASSED"):
    return "\n".join(["=" * 40, " PTO Allgather Async Demo", " Ranks: 2", "=" * 40, *lines, f" {closing}"]) + "\n"


def sample(name):
    return (Path(__file__).with_name("log_layouts") / name).read_text()


def mscclpp_log(*rows, validation=1, footer="0 OK"):
    lines = [
        f"# minBytes 1024 maxBytes 1024 step: 2(factor) iters: 20 validation: {validation} graph: 15 kernel num: 3"
    ]
    lines += ["#", "# Using devices"]
    lines += [
        f"#  Rank  {rank} Pid  7{rank} on   gpu1 device  {rank} [0001:0{rank}:00.0] NVIDIA A100" for rank in (0, 1)
    ]
    lines += ["#   size   count   time  algbw  busbw  #wrong   time  algbw  busbw  #wrong", *rows]
    return "\n".join(lines + [f"# Out of bounds values : {footer}"] * bool(footer)) + "\n"


def ucc_log(name, *rows, mode="", closing=""):
    settings = {"Collective": name, "Memory type": "host", "Datatype": "float32", "Reduction": "N/A", "Inplace": "0"}
    settings |= {"Iteration mode": mode} if mode else {}
    lines = [f"{key + ':':24}{value}" for key, value in settings.items()]
    lines += ["", "       Count        Size                Time, us", f"{'avg':>36}{'min':>12}{'max':>12}"]
    return "\n".join([*lines, *rows, closing]) + "\n"


def imported(folder, *texts, **flags):
    paths = [folder / f"run-{number}.log" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return import_logs(paths, **flags)
