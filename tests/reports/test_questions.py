"""The questions that people bring to the pages, answered in a real browser on a phone."""

import json
import re
import signal

import pytest
from harness import NUMBER, PARTS, TEXT, encode, pipeline, read_csv, record, schema, wait_until

PHONE = {"width": 360, "height": 700}
COLUMNS = PARTS | {"note": TEXT} | {f"c{n}": TEXT for n in range(12)} | {"price": NUMBER}
PRICED = {"on_invalid": "quarantine", "stream": {"columns": {"price": [{"between": [0, 100]}]}}}


@pytest.fixture
def phone(browser):
    def opened(path):
        page = browser(path, viewport=PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        return page

    return opened


def priced(count, bad):
    return [{"id": n, "note": "long " * 40 + "end", "price": 500 if n < bad else 5} for n in range(count)]


def test_morning_after(target, phone):
    for quantity in (0, 1):
        target.run([{"id": 1, "quantity": quantity}], job="recovered")
    target.run([], job="misconfigured", on_invalid="?")
    killed = target.start(job="killed")
    killed.stdin.write(encode([schema()]))
    killed.stdin.flush()
    wait_until(lambda: list(target.folder.glob("runs/.staging/*")))
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    (target.folder / "a.csv").write_text("id\n1\n2\n")
    load = {"tap": ["tap-file", "a.csv"], "target": target.settings}
    pipeline(target.folder, {"load": load, "then": {"command": ["false"], "after": ["load"]}}, job="nightly")

    page = phone(target.folder / "runs/index.html")

    jobs = {card.locator("h2").inner_text().split()[0]: card.inner_text() for card in page.locator(".job").all()}
    assert page.inner_text("h1") == "3 of 4 jobs failed" and list(jobs)[-1] == "recovered"
    assert "was killed" in jobs["killed"] and "on_invalid" in jobs["misconfigured"]
    assert "2 records" in jobs["nightly"] and '"then"' in jobs["nightly"]
    assert "1 of its last 2 runs failed" in jobs["recovered"] and "Its last failure" in jobs["recovered"]


def test_why_the_tap_failed(target, phone):
    tap = ["sh", "-c", "seq 5000 >&2; echo 'Zugang für postgresql://me:s3cret@db abgelehnt' >&2; exit 1"]

    run = target.feed(b"", ["--", *tap])

    log = phone(target.folder / run.result["report_path"]).inner_text(".log")
    assert (
        "Zugang für" in log and "s3cret" not in run.stderr + json.dumps(run.result, default=str) and len(log) < 20_000
    )


def test_which_rows_broke_a_rule(target, phone):
    report = target.folder / target.load(priced(100, bad=30), COLUMNS, **PRICED).result["report_path"]

    rule = phone(report).locator(".row.failed")

    link, box = rule.get_by_text("All 30 rows as CSV"), rule.locator("mark").first.bounding_box()
    assert len(read_csv(report.with_name(link.get_attribute("href")))) == 30
    assert f"And {30 - rule.locator('.sample').count()} more" in rule.inner_text()
    assert box["x"] + box["width"] < PHONE["width"] and rule.locator(".key").first.inner_text().split() == ["id", "0"]
    rule.locator(".others > summary").first.click()
    rule.locator(".long > summary").first.click()
    assert "long end" in rule.inner_text()


def test_whether_it_gets_worse(target, phone):
    for count, bad in [(1000, 10), (1000, 10), (20, 7)]:
        records = [one | {"quantity": int(one["id"] != count - 1)} for one in priced(count, bad)]
        run = target.load(records, COLUMNS, job="j", **PRICED)

    page = phone(target.folder / run.result["report_path"])

    assert page.locator(".row.failed .bars span").all_inner_texts() == ["1%", "1%", "37%"]
    assert "usually 1%" in page.inner_text(".row.failed figcaption.above")
    assert page.locator(".row.rejected .bars span").all_inner_texts() == ["0.1%", "0.1%", "5%"]
    assert page.locator(".columns .trend").count()


def test_thirty_streams(target, phone):
    names = [f"s{n:02}" for n in range(30)]
    messages = [
        one for name in names for one in (schema(stream=name), record({"id": 1, "quantity": int(name != "s17")}, name))
    ]

    page = phone(target.folder / target.feed(messages, publish="each_stream", state_id="s").result["report_path"])

    assert page.locator(".sum").first.inner_text().split() == [
        "30",
        "received",
        "=",
        "29",
        "loaded",
        "+",
        "1",
        "rejected",
    ]
    assert page.locator(".streams a").all_inner_texts() == ["s17", *(name for name in names if name != "s17")]
    assert page.locator("details.stream[open] h2").all_inner_texts() == ["s17"]


def test_invalid_records_head_the_checks_and_the_profile_says_what_it_lacks(csv, phone):
    run = csv.run([{"id": 1}, {"id": 2, "quantity": 0}], stream={"columns": {"id": ["unique"]}})

    checks, columns = phone(csv.folder / run.result["report_path"]).locator("h3").all_inner_texts()

    assert "1 kind of invalid record; on the valid records, 1 of 1 rule passed" in checks
    assert "without the 1 that" in columns


def test_steps_keep_their_names_logs_and_links(tmp_path, phone):
    names = [f"load_the_customers_of_the_{side}" for side in ("north", "south")]
    (tmp_path / "a.csv").write_text("id\n1\n")
    steps = {name: {"query": "select 1 as id"} for name in names} | {"say": {"command": ["echo", "Señor Müller"]}}
    for _ in range(3):
        run = pipeline(tmp_path, steps | {"load": {"tap": ["tap-file", "a.csv"]}}, keep_runs=2)

    page = phone(tmp_path / run.result["report_path"])

    assert all(name in "".join(page.locator("svg text").all_text_contents()) for name in names)
    for step in (names[0], "load"):
        page.locator(f"#{step}").get_by_role("link", name="Report").click()
        page.get_by_role("link", name="The pipeline").click()
    page.locator("#say summary").click()
    page.locator("#say").get_by_text("The whole log").click()
    assert "Señor Müller" in page.inner_text("pre")
    for path in tmp_path.glob("runs/**/*.html"):
        assert all((path.parent / link).exists() for link in re.findall('href="([^"#]+)', path.read_text())), path


def test_pipeline_stays_failed_until_its_failed_step_succeeds(tmp_path, phone):
    steps = {"flaky": {"command": ["test", "-e", "flag"]}, "other": {"command": ["true"]}}
    assert 'The work of "other" stands.' in pipeline(tmp_path, steps).stderr
    (tmp_path / "flag").touch()
    headings = []
    for step in ("other", "flaky"):
        pipeline(tmp_path, steps, "--only", step)
        headings.append(phone(tmp_path / "runs/index.html").inner_text("h1"))

    assert headings == ["1 of 1 job failed", "1 of 1 job fine"]


def test_hidden_values_keep_a_steps_log_off_the_pages(tmp_path):
    (tmp_path / "say.sh").write_text("echo row 987001; exit 1")

    pipeline(tmp_path, {"say": {"command": ["sh", "say.sh"]}}, show_values=False)

    assert [path.name for path in tmp_path.glob("runs/**/*.*") if path.is_file() and "987001" in path.read_text()] == [
        "log.txt"
    ]
