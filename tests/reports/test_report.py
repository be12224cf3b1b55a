"""The pages, in a real browser, and what else becomes of a result."""

import shutil

import pytest
from harness import DATE, NUMBER, PARTS, TEXT, command, record, rule, schema

COLUMNS = PARTS | {"label": TEXT, "price": NUMBER, "day": DATE}
RECORDS = [
    {"id": n, "quantity": n or None, "label": "ab"[n % 2], "price": 7000 + n, "day": f"2031-01-{n + 1:02}"}
    for n in range(20)
]
RULES = [
    rule("column_values_to_not_be_null", column="id"),
    rule("column_max_to_be_between", "warning", column="price", max_value=1),
    rule("column_values_to_be_unique", "info", column="absent"),
    rule("column_values_to_be_between", column="price", max_value=7015, mostly=0.9) | {"remedy": "Ask the shop."},
]
LENIENT = {"on_invalid": "quarantine", "stream": {"expectations": RULES}}


def test_report_tells_the_verdict_the_rules_and_the_columns(csv, browser):
    csv.load(RECORDS[:10], COLUMNS, **LENIENT)
    run = csv.load([*RECORDS, {"id": 99, "quantity": -3}], COLUMNS, **LENIENT)

    page = browser(csv.folder / run.result["report_path"])

    assert page.inner_text("h1") == "Published: parts"
    assert page.inner_text(".sum").split() == ["21", "received", "=", "16", "loaded", "+", "5", "rejected"]
    assert page.locator(".row > .tag").all_inner_texts() == ["failed", "invalid", "could not run", "warning", "passed"]
    worst = page.locator(".row").first
    assert "4 of 20 rows (20%) broke it; up to 10% may." in worst.inner_text() and "Ask the shop." in worst.inner_text()
    assert worst.locator(".sample").first.inner_text().split()[:6] == ["id", "16", "price", "7016", "line", "19"]
    assert page.locator("mark").all_inner_texts() == ["7016", "7017", "7018", "7019", "-3"]
    assert [mark.get_attribute("class") for mark in worst.locator(".bars div").all()] == ["passed", "failed"]
    assert page.get_by_text("All rejected records").get_attribute("href") == "rejected-parts.csv"
    assert page.locator(".columns .card:has(.tag) b").all_inner_texts() == ["quantity", "label", "day"]
    assert "19 distinct, 1 null (5%)" in page.locator(".columns .card").nth(1).inner_text()
    assert page.locator(".histogram").count() == 4 and page.locator(".top").first.inner_text().split() == ["a", "50%"]


def test_index_lists_the_runs(csv, browser):
    csv.load(RECORDS, COLUMNS, **LENIENT)
    csv.run(RECORDS, COLUMNS, stream=LENIENT["stream"])

    page = browser(csv.folder / "runs/index.html")

    assert page.locator(".runs .tag").all_inner_texts() == ["Not published", "Published"]
    page.locator(".runs a").last.click()
    assert page.inner_text("h1") == "Published: parts"


@pytest.mark.parametrize("name", ["index.html", "*/report.html"])
def test_pages_suit_a_phone_in_the_dark_and_show_text_as_text(csv, browser, name):
    evil = '"><img src=x onerror=alert(1)></style>{{ 7 * 7 }}' + "w" * 60
    rules = [rule("column_values_to_be_in_set", column=evil, value_set=[evil]) | {"description": evil}]
    messages = [schema({evil: TEXT}, [], evil), record({evil: evil * 2}, evil), record({evil: [evil]}, evil)]
    csv.feed(messages, job=evil, streams={evil: {"expectations": rules}})

    page = browser(next(csv.folder.glob(f"runs/{name}")), viewport={"width": 360, "height": 700}, color_scheme="dark")

    assert page.locator("img, script").count() == 0 and evil in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 26)"


def test_values_can_be_kept_out_of_everything_but_the_rejected_file(csv):
    failing = {
        "type": "unexpected_rows_expectation",
        "kwargs": {"unexpected_rows_query": "select label::int from parts"},
    }
    records = [{"id": 987001, "price": 987002, "label": "x987003"}, {"id": 987004, "quantity": -987005}]

    run = csv.run(records, COLUMNS, show_values=False, stream={"expectations": [*RULES, failing]})

    written = "".join(path.read_text() for path in csv.folder.glob("runs/**/*.*") if path.suffix in (".html", ".json"))
    assert run.counts == {"rejected": 2} and "below the minimum" in written
    assert "98700" not in (run.stderr + written).replace(",", "")


def test_pages_are_rebuilt_from_the_results_alone(csv):
    for _ in range(2):
        csv.load(RECORDS, COLUMNS, **LENIENT)
    pages = {path: path.read_bytes() for path in csv.folder.glob("runs/**/*.html")}
    for path in pages:
        path.unlink()

    assert command(csv.folder, "validated", "report").exit_code == 0
    assert len(pages) == 3 and pages == {path: path.read_bytes() for path in pages}


def test_pruning_spares_rejected_records_that_exist_nowhere_else(target):
    def folder(records):
        return target.folder / "runs" / target.load(records, on_invalid="quarantine", keep_runs=2).result["run_id"]

    (target.folder / "runs/mine").mkdir(parents=True)
    folders = [folder([{"id": 1}, {"id": 2, "quantity": 0}]), *(folder([{"id": 1}]) for _ in range(3))]

    assert [path.exists() for path in folders] == [target.name == "csv", False, True, True]
    assert (target.folder / "runs/mine").exists()


def test_index_stays_short_with_many_runs_behind_it(csv):
    first = csv.folder / "runs" / csv.load([{"id": 1}]).result["run_id"]
    for number in range(300):
        shutil.copytree(first, first.with_name(f"20190101T000000-{number:04x}"))

    csv.load([{"id": 1}], keep_runs=1000)

    assert (csv.folder / "runs/index.html").read_text().count('<div class="row ') == 100
