"""In a browser: every finding leads somewhere, and a view of the table can be shared."""

from tests.report.reading import drawn
from tests.report.test_page import texts
from tests.support.reports import compared, fail, rank_rows, results_of, sweep


def test_a_view_of_the_table_survives_a_reload(show):
    page = show(results_of(sweep(sizes=[2**power for power in range(10, 24)], ranks=[2, 4, 8])))
    page.get_by_label("Filter backends").select_option("gloo")
    page.get_by_label("Search").fill("python")
    for _ in range(2):
        page.get_by_role("button", name="Time").click()
    page.get_by_role("button", name="Next").focus()
    for _ in range(4):
        page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.textContent") == "Next"
    before = texts(page, ".case, .pager .note")
    assert "Cases 76 to 84 of 84, filtered from 168" in before[-1]
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert texts(page, ".case, .pager .note") == before


def test_the_search_finds_what_the_table_shows(show):
    rows = sweep(sizes=[1 << 10, 1 << 20, 1 << 24])
    page = show(results_of([row | {"emulated": "by a copy"} if row["backend"] == "gloo" else row for row in rows]))
    for words, count in (("1 MiB", 8), ("1mib emulated", 4), ("MiB 4 ranks", 8), (rows[0]["case_id"], 1)):
        page.get_by_label("Search").fill(words)
        assert page.locator(".case").count() == count, words
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Filter sizes").select_option("16 MiB")
    assert texts(page, ".case td:nth-child(7)") == ["16 MiB"] * 8


def test_a_regression_has_its_hosts_and_a_command(show):
    rows = sweep(["host"], ["all_gather"], [2], [1024])
    manifest = {"rerun": "rankproof run", "baseline": {"folder": "v1", "created": "", "differences": []}}
    changes = [compared(rows[0], "REGRESSED", 0.2)]
    results = results_of(rows, {"suites": []}, manifest, ranks=rank_rows(rows), comparison=changes)
    page = show(results, permissions=["clipboard-write"])
    page.locator(".group summary").click()
    assert "Measured on node0." in page.inner_text(".group")
    assert f"rankproof run --suite sweep --case {rows[0]['case_id']}" in page.inner_text(".group .command")
    page.locator(".group .command button").click()
    page.get_by_role("button", name="Copied").wait_for()
    page.get_by_role("button", name="Copy", exact=True).wait_for()


def test_an_empty_log_says_so_and_the_launchers_is_linked(show, tmp_path):
    (tmp_path / "runs/a").mkdir(parents=True)
    (tmp_path / "runs/a/log.txt").touch()
    (tmp_path / "runs/a/launcher.log").write_text("the real cause")
    page = show(results_of(fail(sweep(["host"], ["all_gather"], [2], [1024]), lambda _: True, injected="stale")))
    assert "with planted faults" in page.inner_text("h1")
    page.locator(".case").click()
    for place in (".group", ".facts"):
        assert "runs/a/log.txt is empty" in page.inner_text(place)
        assert texts(page, f"{place} a[href^='./runs']") == ["launcher.log"]
    assert "the real cause" in page.inner_text(".group")


def test_a_slow_link_names_its_hosts_and_leads_to_its_own_heat_map(show):
    cases, ranks = [], []
    for suite in ("first", "second"):
        for pairing, peers in enumerate(([1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0])):
            rows = [row | {"suite": suite} for row in sweep(["host"], ["send_recv"], [4], pairing=pairing)]
            cases += rows
            for row in rank_rows(rows):
                is_slow = (suite, pairing) == ("second", 0) and row["rank"] < 2
                ranks.append(
                    row | {"peer": peers[row["rank"]], "time_us": 900 if is_slow else 10, "host": f"n{row['rank']}"}
                )
    page = show(results_of(cases, ranks=ranks))
    assert "the link between rank 0 on n0 and rank 1 on n1" in page.inner_text("#verdict")
    page.get_by_role("link", name="Slow", exact=True).click()
    assert texts(drawn(page, "links"), ".topics [aria-pressed=true]") == ["second: host"]
