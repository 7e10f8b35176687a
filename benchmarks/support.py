"""What the benchmarks share: Markdown tables, a word on each target, the hardware line, folders, the first release."""

import argparse
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "benchmarks" / "out"
FIRST_RELEASE, LAST_RELEASE = "41ffac5", "d4646d3"


def out_folder(name: str) -> Path:
    """`benchmarks/out/NAME`, which git ignores."""
    folder = OUT / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def release(commit: str) -> Path:
    """Its files, to be measured beside the checkout's: machines differ too much for a figure to be kept."""
    folder = out_folder(commit)
    if not (folder / "Snakefile").exists():
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def environment_for(root: Path) -> dict[str, str]:
    """In which `python -m rankproof` is the one under `root`."""
    return os.environ | {"PYTHONPATH": str(root / "workflow")}


def first_release() -> Path:
    return release(FIRST_RELEASE)


def build_in(root: Path, library: str) -> Path:
    """A library as the checkout under `root` builds it."""
    program = f"from rankproof.toolchain.build import build; print(build({library!r}))"
    built = subprocess.check_output([sys.executable, "-c", program], cwd=root, env=environment_for(root), text=True)
    return Path(built.strip())


def add_parts(parser: argparse.ArgumentParser, *parts: Callable[..., None]) -> None:
    """The argument `parts`: those of these functions that the user names, or else all."""
    named = {part.__name__: part for part in parts}

    def find(name: str) -> Callable[..., None]:
        if name not in named:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(named)}")
        return named[name]

    parser.add_argument("parts", nargs="*", type=find, default=parts, help=f"of {', '.join(named)}; all by default")


def run_parts(description: str | None, *parts: Callable[[], None], first: Callable[[], None] = lambda: None) -> None:
    """The whole of a benchmark that takes no other argument."""
    parser = argparse.ArgumentParser(description=description)
    add_parts(parser, *parts)
    chosen = parser.parse_args().parts
    first()
    print(hardware())
    for part in chosen:
        part()


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a titled Markdown table. Callers format their own numbers."""
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def target(text: str, met: bool) -> str:
    """The cell beside a figure, such as `target("at most 64 MiB", added <= 64)`."""
    return f"{text}: {'met' if met else '**missed**'}"


def hardware() -> str:
    """One line that says where the figures were taken."""
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = named[1] if named else platform.machine()
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{processor}, {cores} cores, {memory:.0f} GiB, Linux, Python {platform.python_version()}"
