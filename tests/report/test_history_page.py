"""The page of a history, in a real browser."""

from rankproof.analysis.history.trend import History
from rankproof.report.history.files import write_history
from tests.report.reading import charts, drawn, hover_text
from tests.report.test_page import texts
from tests.support.nights import ROWS, slowed, write_night

TEXT = """<img src=x onerror="window.ran=1">'"""


def test_a_step_leads_to_its_chart_and_its_run(open_page, tmp_path):
    folders = []
    for night in range(8):
        rows = slowed(ROWS, 1.5 if night >= 3 else 1, lambda row: row is ROWS[0])
        rows = slowed(rows, 0.5 if night >= 5 else 1, lambda row: row["op"] == "sum")
        manifest = {"environment": {"UCX_TLS": TEXT} if night >= 3 else {}}
        folders.append(write_night(tmp_path, night, rows, manifest=manifest, name=f"{night} {TEXT}"))
    (folders[3] / "report.html").touch()
    write_history(History(folders), tmp_path / "history")
    page = open_page(tmp_path / "history")

    faster, slower = page.locator(".group").all()
    assert "4 cases of mpi all_reduce, 50.0% faster" in faster.inner_text()
    slower.locator("summary").click()
    assert texts(slower, "tbody tr")[0] == f"variable UCX_TLS not set {TEXT} 3 {TEXT}"
    assert (
        slower.locator(".reason a").evaluate("link => decodeURIComponent(link.pathname)") == f"{folders[3]}/report.html"
    )

    slower.get_by_role("link", name="mpi all_gather 1 KiB").click()
    page.reload()
    chart = drawn(page, "trend")
    assert texts(chart, '.topics [aria-pressed="true"]') == ["all_gather"]
    assert texts(chart, ".legend button")[::4] == ["●1 KiB", "▲step to slower"]
    assert f"+50.0% at run 3 {TEXT}" in hover_text(charts(chart)[0], -1)
    assert not page.locator("img").count()
