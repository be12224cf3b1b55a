"""`validated run`: the graph."""

import json
import os
import pty
import signal
import subprocess

import pytest
from harness import built, encode, pipeline, record, rule, schema, wait_until

from devtools import peers

TRUE, FALSE = {"command": ["true"]}, {"command": ["false"]}
URN = "urn:great_expectations:validations:{}:expect_table_row_count_to_be_between.result.observed_value"


def shell(script, **more):
    return {"command": ["sh", "-c", script]} | more


def start(folder, steps, **options):
    (folder / "pipeline.yml").write_text(json.dumps({"steps": steps}))
    return subprocess.Popen(
        ["validated", "run", "pipeline.yml"], cwd=folder, env=peers.environment() | {"TERM": "xterm"}, **options
    )


def is_alive(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()[:1] not in (
        "",
        "Z",
    )


def test_failure_skips_what_comes_after_it_and_nothing_else(tmp_path, browser):
    steps = {
        "broken": shell("echo '<b>oops</b> postgresql://u:s3cret@h/d PGPASSWORD=s3cret'; exit 7"),
        "next": TRUE | {"after": ["broken"]},
        "last": TRUE | {"after": ["next", "beside"]},
        "maybe": FALSE | {"optional": True},
        "beside": TRUE | {"after": ["maybe"]},
    }

    run = pipeline(tmp_path, steps)

    assert (run.exit_code, run.result["success"]) == (1, False)
    assert run.statuses == {
        "broken": "failed",
        "next": "skipped",
        "last": "skipped",
        "maybe": "failed",
        "beside": "succeeded",
    }
    assert not any("s3cret" in path.read_text() for path in tmp_path.glob("runs/2*/**/*.*"))
    page = browser(tmp_path / run.result["report_path"], viewport={"width": 360, "height": 700})
    assert {
        node.get_attribute("href")[1:]: node.get_attribute("class") for node in page.locator("svg a").all()
    } == run.statuses
    assert page.locator("svg path").count() == 4 and page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(text in page.inner_text("#broken") for text in ("exited with 7", "held up next, last", "<b>oops</b>"))


def test_optional_failure_does_not_fail_the_run(tmp_path):
    run = pipeline(tmp_path, {"maybe": FALSE | {"optional": True}})

    assert run.exit_code == 0 and '<header class="card warning">' in (tmp_path / run.result["report_path"]).read_text()


def test_concurrency_is_used_and_bounded(tmp_path):
    # Each waits until three have started, so fewer at once would time out.
    meet = shell(
        "echo + >> log; until [ $(grep -c + log) -ge 3 ]; do sleep 0.02; done; sleep 0.1; echo - >> log", timeout=30
    )

    run = pipeline(tmp_path, dict.fromkeys("abcde", meet), max_concurrency=3)

    signs = (tmp_path / "log").read_text().split()
    assert run.exit_code == 0 and max(signs[:end].count("+") - signs[:end].count("-") for end in range(11)) == 3


def test_retries_and_timeouts(tmp_path):
    (tmp_path / "slow.sql").write_text("select sum(hash(range)) from range(1000000000000)")
    steps = {
        "flaky": shell("echo >> tries; [ $(wc -l < tries) -eq 3 ]", retries=5, retry_delay=0),
        "stuck": shell("sleep 600 & echo $! > pid; wait", timeout=0.5),
        "slow": {"sql": "slow.sql", "timeout": 1},
    }

    run = pipeline(tmp_path, steps)

    assert run.statuses == {"flaky": "succeeded", "stuck": "failed", "slow": "failed"}
    assert (run.result["steps"]["flaky"]["attempts"], run.stderr.count("timed out") > 1) == (3, True)
    assert not is_alive((tmp_path / "pid").read_text().strip()) and not built(tmp_path)


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (TRUE | {"after": ["second"]}, "cycle: second -> second"),
        (TRUE | {"after": ["frist"]}, 'Did you mean "first"?'),
        (TRUE | {"retrys": 1}, 'Did you mean "retries"?'),
        (TRUE | {"sql": "x.sql"}, "exactly one of"),
        ({"sql": "absent.sql"}, "absent.sql"),
        ({"command": ["no-such-program"]}, "Cannot find no-such-program"),
        ({"check": "nowhere", "suite": [rule("column_to_exist", column="a")]}, "no source or table"),
        ({"check": "a.csv", "suite": [rule("nonsense")]}, "Unknown type"),
        (
            {"check": "a.csv", "suite": [rule("table_row_count_to_equal", value={"$PARAMETER": URN.format("x")})]},
            "no earlier step",
        ),
    ],
)
def test_wrong_pipeline_is_refused_before_anything_starts(tmp_path, step, complaint):
    run = pipeline(tmp_path, {"first": {"command": ["touch", "started"]}, "second": step})

    assert (run.exit_code, (tmp_path / "started").exists()) == (2, False) and complaint in run.stderr


def test_later_suite_uses_what_an_earlier_step_observed_also_in_a_partial_rerun(tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n2\n")
    twice = rule("column_sum_to_be_between", column="n", max_value={"$PARAMETER": f"{URN.format('count')} * 2"})
    steps = {
        "count": {"check": "a.csv", "suite": [rule("table_row_count_to_be_between", min_value=1)]},
        "load": {
            "after": ["count"],
            "tap": ["tap-file", "a.csv"],
            "target": {"streams": {"a": {"expectations": [twice]}}},
        },
        "compare": {"after": ["load"], "check": "a.csv", "suite": [twice]},
    }

    runs = [pipeline(tmp_path, steps, *more) for more in ([], ["--from", "load"], ["--only", "load"])]

    assert [[status[:4] for status in run.statuses.values()] for run in runs] == [
        ["succ", "succ", "succ"],
        ["skip", "succ", "succ"],
        ["skip", "succ", "skip"],
    ]
    for run in runs:
        (verdict,) = run.result["steps"]["load"]["streams"]["a"]["validation"]["results"]
        assert verdict["expectation_config"]["kwargs"]["max_value"] == 4
    folder = (tmp_path / runs[0].result["report_path"]).parent
    assert all((folder / step["report_path"]).exists() for step in runs[0].result["steps"].values())


def test_runs_never_overlap_and_ctrl_c_stops_the_children(tmp_path):
    steps = {"long": shell("sleep 600 & echo $! > pid.new; mv pid.new pid; wait"), "next": TRUE | {"after": ["long"]}}
    with start(tmp_path, steps, stderr=subprocess.PIPE) as first:
        wait_until((tmp_path / "pid").exists)

        second = pipeline(tmp_path, steps, lock_wait=0)
        first.send_signal(signal.SIGINT)
        _, stderr = first.communicate(timeout=60)

    assert (first.returncode, second.exit_code, second.statuses) == (3, 4, {})
    assert b"stopped by SIGINT" in stderr and not is_alive((tmp_path / "pid").read_text().strip())


def test_terminal_shows_the_steps_live(tmp_path):
    ours, theirs = pty.openpty()

    with start(tmp_path, {"one": TRUE, "two": TRUE | {"after": ["one"]}}, stderr=theirs) as process:
        process.wait()

    shown = os.read(ours, 100_000).decode()
    assert "two  waiting" in shown and "\x1b[2A" in shown and "\x1b[32mtwo  succeeded" in shown


def test_killed_runs_step_stops_and_keeps_the_next_run_out_until_then(tmp_path):
    script = (
        "exec 2>&-; trap 'touch stopping' TERM; sleep 0.1; touch started; while [ -e started ]; do sleep 0.05; done"
    )
    with start(tmp_path, {"long": shell(script)}) as first:
        wait_until((tmp_path / "started").exists)
        first.kill()
    wait_until((tmp_path / "stopping").exists)

    assert pipeline(tmp_path, {"long": TRUE}, lock_wait=0).exit_code == 4
    (tmp_path / "started").unlink()
    assert pipeline(tmp_path, {"long": TRUE}).exit_code == 0


def test_killed_runs_load_does_not_publish_later(tmp_path):
    (tmp_path / "sent").write_bytes(encode([schema(), record({"id": 1})]))
    tap = ["sh", "-c", "cat sent; touch started; sleep 2"]
    with start(tmp_path, {"load": {"tap": tap, "target": {"destination_path": "lake"}}}) as first:
        wait_until((tmp_path / "started").exists)
        first.kill()

    assert pipeline(tmp_path, {"long": TRUE}).exit_code == 0  # it has waited for the load to end
    assert list(tmp_path.glob("lake/*.csv")) == []


def test_rules_of_a_load_are_stored_under_its_schema_and_table(own_database):
    (own_database.folder / "parts.csv").write_text("id\n1\n")
    load = {"tap": ["tap-file", "parts.csv"], "target": {"streams": {"parts": {"columns": {"id": ["unique"]}}}}}

    pipeline(own_database.folder, {"load": load}, postgres_url=own_database.url, default_target_schema="a.b")

    assert own_database.sql('select table_schema, table_name from "a.b"._validated_results') == [("a.b", "parts")]
