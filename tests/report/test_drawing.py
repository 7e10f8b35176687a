"""In a browser: what a chart draws and says, and its zoom."""

from tests.report.test_page import drawn, hover_text, ticks
from tests.support.reports import rank_rows, results_of, sweep, training_runs


def drag(page, chart, start, end):
    """Between two places, each in shares of the area's width and height."""
    chart.scroll_into_view_if_needed()
    area = chart.locator(".marks")
    left, top = area.evaluate("area => [area.getScreenCTM().e, area.getScreenCTM().f]")
    width, height = (float(area.get_attribute(side)) for side in ("width", "height"))
    for (across, down), then in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(left + across * width, top + down * height)
        then()


def test_a_drag_zooms_or_pans_and_a_double_click_goes_back(show):
    page = show(results_of(sweep(ranks=[2], sizes=[2**power for power in range(10, 23)])))
    chart = drawn(page, "speed").locator(".on-screen .chart").last
    whole = {side: ticks(chart, side) for side in "xy"}
    drag(page, chart, (0.02, 0.5), (0.3, 0.5))
    assert list(ticks(chart, "x")) == ["1 KiB", "2 KiB", "4 KiB", "8 KiB"]
    assert ticks(chart, "y") == whole["y"]
    page.keyboard.down("Shift")
    drag(page, chart, (0.9, 0.5), (0.35, 0.5))
    page.keyboard.up("Shift")
    assert list(ticks(chart, "x")) == ["4 KiB", "8 KiB", "16 KiB", "32 KiB"]
    chart.dblclick()
    assert {side: ticks(chart, side) for side in "xy"} == whole


def test_one_late_rank_shows_among_more_ranks_than_pixels(show):
    rows = sweep(["mpi"], ["all_gather"], [1000], [1 << 20])
    ranks = [rank | {"late_us": 3000} if rank["rank"] == 617 else rank for rank in rank_rows(rows)]
    page = show(results_of(rows, ranks=ranks))
    chart = drawn(page, "ranks").locator(".on-screen .chart").last
    darkest = chart.locator(".marks .cells").last
    assert darkest.bounding_box()["height"] >= 3
    assert hover_text(page, darkest).startswith("3,000 µsrank 617 at 1 MiBthe most unusual of")
    drag(page, chart, (0.5, 0.6), (0.5, 0.63))
    assert hover_text(page, darkest) == "3,000 µsrank 617 at 1 MiB"


def test_the_hover_text_has_every_point_at_a_rank_count_and_no_hidden_line(show):
    rows = sweep(["host", "gloo"], ["barrier"], [2, 4], [0])
    rows += [row | {"time_us": 3.0} for row in sweep(["host"], ["barrier"], [4], [0], nodes=2)]
    page = show(results_of(rows))
    card, host = drawn(page, "scaling"), "host (registered buffers) · sweep"
    card.get_by_role("button", name="gloo").click()
    assert hover_text(page, card.locator(".point").last) == (
        f"At 4 ranks{host}: 1.00 µs{host}: 3.00 µs, 3.00\u00d7 slower"
    )
    card.get_by_role("button", name="host").click()
    card.locator(".chart").hover()
    assert not card.locator(".point, .hover-text:visible").count()


def test_a_curve_that_diverged_or_stood_still_is_drawn(show):
    runs, _ = training_runs()
    values = {"loss": [1, float("nan"), 1e30, float("inf")], "mrr": [0, 0], "hits@10": [float("nan")]}
    curves = [
        {"run_id": runs[0]["run_id"], "metric": metric, "epoch": epoch, "value": value}
        for metric, line in values.items()
        for epoch, value in enumerate(line, 1)
    ]
    charts = drawn(show(results_of(training=runs, curves=curves)), "curves").locator(".chart").all()
    assert [chart.locator(".point").count() for chart in charts] == [2, 0, 2]
    assert list(ticks(charts[0], "x")) == ["1", "2", "3", "4"]
    assert "1e+30" in ticks(charts[0], "y")


def test_a_mark_of_the_case_table_has_its_tone(show):
    page = show(results_of([row | {"injected": "stale"} for row in sweep(["gloo"], ["all_gather"], [2], [1024])]))
    assert page.locator(".case .tag.doubt").all_inner_texts() == ["planted stale"]
    assert page.locator(".case .tag.quiet").all_inner_texts() == ["with Python call"]
