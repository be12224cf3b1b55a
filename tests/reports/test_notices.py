"""What is posted to `notify_url`, and when."""

import threading

import pytest
from harness import record, schema
from werkzeug import Request, Response
from werkzeug.serving import make_server

from devtools.postgres import free_port


@pytest.fixture
def hook():
    posts = []
    server = make_server("127.0.0.1", 0, Request.application(lambda request: posts.append(request.json) or Response()))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}/hook", posts
    server.shutdown()


@pytest.mark.parametrize(("notify_on", "exit_codes"), [("failure", [1]), (None, [0, 1]), ("always", [0, 0, 1])])
def test_notify_on_chooses_the_runs(csv, hook, notify_on, exit_codes):
    settings = {"notify_url": hook[0], "on_invalid": "quarantine"} | ({"notify_on": notify_on} if notify_on else {})
    for bad in (0, 1, 3):
        csv.run([{"id": n, "quantity": int(n >= bad)} for n in range(4)], job="j", **settings)

    assert [post["exit_code"] for post in hook[1]] == exit_codes


def test_notice_names_the_job_the_rules_and_what_to_do_but_no_value(csv, hook):
    messages = [
        schema(stream="<!here>"),
        *(record({"id": 654001, "quantity": n}, "<!here>") for n in (-987001, 987002)),
    ]
    rules = {"<!here>": {"columns": {"quantity": [{"between": [0, 9]}]}}}

    run = csv.feed(messages, streams=rules, job="nightly", notify_url=hook[0], report_url="https://example.com/runs/")

    ((post,),) = hook[1:]
    assert post["text"].startswith("nightly: ") and "&lt;!here&gt;: 2 received, 2 rejected" in post["text"]
    assert "quantity is between 0 and 9: 1 row broke it" in post["text"] and "then run again" in post["text"]
    assert post["text"].endswith(f"https://example.com/runs/{run.result['run_id']}/report.html")
    assert "98700" not in str(post).replace(",", "") and "654001" not in str(post)


def test_run_with_a_wrong_config_is_announced(csv, hook):
    assert csv.run([], notify_url=hook[0], on_invalid="?").exit_code == hook[1][0]["exit_code"] == 2


def test_failed_notice_changes_no_exit_code_and_keeps_its_url_secret(csv):
    run = csv.run([{"id": 1, "quantity": 0}], notify_url=f"http://127.0.0.1:{free_port()}/s3cret")

    assert run.exit_code == 1 and "Could not post" in run.stderr and "s3cret" not in run.stderr + str(run.result)


def test_name_of_an_undeclared_field_stays_out_of_a_notice(csv, hook):
    csv.feed([schema(additionalProperties=False), record({"id": 1, "ann@example.com": 1})], notify_url=hook[0])

    assert "An undeclared field" in hook[1][0]["text"] and "ann@" not in str(hook[1])
