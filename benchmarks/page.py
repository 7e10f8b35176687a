"""How soon the report shows its charts, beside the first release's report of the same results. Needs chromium."""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from benchmarks.support import ROOT, environment_for, first_release, hardware, out_folder, print_table, target

OPENINGS = 5
# Run in the first release, since both sides open its tables. Its generator plants a wrong rank and a late one.
_COLLECT = """import sys, pathlib, shutil
from benchmarks import scale
from rankproof.model.backends import BackendSpec
from rankproof.pipeline import stages

folder, ranks = pathlib.Path(sys.argv[1]), int(sys.argv[2])
if ranks > 1024:  # past its limit; one line of 25 sizes makes the largest heat map
    BackendSpec.why_not_launched = lambda *_: None
    scale.COLLECTIVES_RUN, scale.DTYPES = ["all_reduce"], ["float32"]
scale.write_records(folder, ranks)
stages.collect(folder)
shutil.rmtree(folder / "runs")"""
# What is drawn, in either side's page. Bokeh fills a plot's canvas in the task that adds the plot.
_TABLE, _CHARTS, _HEAT_MAPS = ".case", "#speed :is(.point, .bk-Plot)", "#ranks :is(.hm image, .bk-Plot)"
# A busy page answers nobody, so it notes the time itself. A task that is queued in a frame runs after its paint.
_NOTE_PAINT = """new MutationObserver((_, observer) => {
  if (!document.querySelector("%s")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (window.paintedAt = performance.now())));
}).observe(document, { subtree: true, childList: true })"""


def write_pages(ranks: int) -> list[Path]:
    """The first release's page and the checkout's, of one generated launch."""
    shutil.rmtree(folder := out_folder(f"page/{ranks}"))
    release = first_release()
    collect = [sys.executable, "-c", _COLLECT, str(folder), str(ranks)]
    subprocess.run(collect, cwd=release, env=environment_for(release), check=True)
    pages = []
    for side, root in (("first", release), ("now", ROOT)):
        # Its exit status is that of the planted failures. A report that was not written fails the renaming.
        command = [sys.executable, "-m", "rankproof", "report", folder]
        subprocess.run(command, cwd=root, env=environment_for(root), stdout=subprocess.DEVNULL)
        pages.append((folder / "report.html").rename(folder / f"{side}.html"))
    return pages


def seconds_until(browser: Browser, path: Path, section: str, selector: str) -> float:
    """From the start of navigation to the paint, with nothing cached."""
    page = browser.new_page()
    page.add_init_script(_NOTE_PAINT % selector)
    page.goto(f"{path.as_uri()}#{section}")
    milliseconds = page.wait_for_function("() => window.paintedAt", timeout=120_000).json_value()
    page.close()
    return float(milliseconds) / 1000


def in_turns(browser: Browser, pages: list[Path], section: str, selector: str) -> list[float]:
    rounds = [[seconds_until(browser, page, section, selector) for page in pages] for _ in range(OPENINGS)]
    return [median(times) for times in zip(*rounds, strict=True)]


def measure(many_cases: list[Path], many_ranks: list[Path]) -> None:
    rows = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for what, pages, section, selector, factor in (
            ("1,024 ranks, 1,000 cases: the case table", many_cases, "cases", _TABLE, None),
            ("1,024 ranks, 1,000 cases: the first charts", many_cases, "speed", _CHARTS, 3),
            ("16,384 ranks, 25 sizes: the first charts", many_ranks, "speed", _CHARTS, None),
            ("16,384 ranks, 25 sizes: the heat maps", many_ranks, "ranks", _HEAT_MAPS, None),
        ):
            first, now = in_turns(browser, pages, section, selector)
            goal = target(f"{factor}x", first >= factor * now) if factor else ""
            rows.append([what, f"{first:.2f} s", f"{now:.2f} s", f"{first / now:.1f}x", goal])
        title = f"Opening the page in Chromium {browser.version} (generated records, median of {OPENINGS})"
    print_table(title, ["Until it shows", "First release", "Now", "As fast", "Target"], rows)
    sizes = [
        [name, *(f"{page.stat().st_size / 1e6:.2f} MB" for page in pages)]
        for name, pages in (("1,024", many_cases), ("16,384", many_ranks))
    ]
    print_table("Size of the page", ["Ranks", "First release", "Now"], sizes)


def main() -> None:
    print(hardware())
    measure(write_pages(1024), write_pages(16384))


if __name__ == "__main__":
    main()
