import json
import threading
import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from flask import Flask, Response, abort, redirect, request
from harness import command, example, loads, read_parquet, recorded, wait_until
from werkzeug.serving import make_server

ITEMS = [{"id": number} for number in range(1, 8)]
SECRET = "s3cret-Value"


class Api:
    """A server whose one function answers every path."""

    def __init__(self, folder):
        self.folder, self.seen, self.answer = folder, [], lambda path: []
        app = Flask(__name__)

        @app.route("/<path:path>", methods=["GET", "POST"])
        def route(path):
            self.seen.append((request.environ["RAW_URI"], dict(request.headers)))
            return self.answer(path)

        self.server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def config(self, stream=None, more=(), **settings):
        streams = [{"name": "items", "path": "/items"} | (stream or {}), *more]
        (self.folder / "tap.json").write_text(
            json.dumps({"base_url": self.url, "streams": streams, "max_retries": 1} | settings)
        )

    def tap(self, answer, stream=None, arguments=(), state=None, **settings):
        self.answer = answer
        self.config(stream, **settings)
        (self.folder / "state.json").write_text(json.dumps(state or {}))
        run = command(self.folder, "tap-rest", "-c", "tap.json", "--state", "state.json", *arguments)
        assert SECRET not in run.stderr + run.stdout
        return run


@pytest.fixture
def api(tmp_path):
    yield (api := Api(tmp_path))
    api.server.shutdown()


def number(name, default=0):
    return int(request.args.get(name, default))


def three(start):
    return ITEMS[max(start, 0) : max(start + 3, 0)]


def states(run):
    return [message["value"] for message in run.messages if message["type"] == "STATE"]


def bookmark(state, stream="items"):
    return state.get("bookmarks", {}).get(stream, {}).get("replication_key_value")


def github(_):
    links = f'<{request.base_url}?page={number("page", 1) + 1}>; rel="next"' if number("page", 1) < 3 else ""
    return three(3 * number("page", 1) - 3), {"Link": links}


def stripe(_):
    return {"data": three(after := number("starting_after")), "has_more": after + 3 < 7}


def slack(_):
    cursors = {"": (0, "a"), "a": (7, "b"), "b": (3, "c"), "c": (6, "")}  # the second page is empty
    start, following = cursors[request.args.get("cursor", "")]
    return {"ok": True, "data": three(start), "response_metadata": {"next_cursor": following}}


def zendesk_export(_):
    return {"data": three(at := number("at")), "after_url": f"?at={min(at + 3, 6)}", "end_of_stream": at == 6}


def django(_):
    return {"count": 7, "next": None, "data": three(3 * number("page") - 3) or abort(404)}


def in_the_body(_):
    return {"data": three(at := request.json["paging"].get("from", 0)), "next": at + 3 if at < 6 else None}


def last_page_when_out_of_range(_):
    page = number("p") if 1 <= number("p") <= 3 else 3
    return {"data": three(3 * page - 3), "has_next": page < 3}


def wordpress_with_a_hidden_post(path):
    records, headers = github(path)
    return records, headers | {"X-WP-Total": "8", "X-WP-TotalPages": "3"}


def with_a_nested_end(path):
    return {"a": {"has_more": False}} | stripe(path)


def with_another_listings_end(_):
    following = at + 3 if (at := number("at")) < 6 else None
    return {"data": three(at), "next": following, "included": {"users": {"has_more": False}}}


def graphql(_):
    info = {"endCursor": min((at := number("at")) + 3, 6), "hasNextPage": at < 6}
    return {"data": {"users": {"pageInfo": {"hasNextPage": False}}, "items": {"nodes": three(at), "pageInfo": info}}}


def world_bank(_):
    return [{"pages": 3, "total": 7}, three(3 * max(number("p"), 1) - 3) or None]


def with_items_to_filter(_):
    items = [{"id": 0}, *ITEMS[:2], *[{"id": 0, "n": n} for n in range(3)], *ITEMS[2:]]
    return {"data": items[(at := number("skip", 3 * number("p", 1) - 3)) :][: 3 * (at >= 0)], "total": len(items)}


@pytest.mark.parametrize(
    ("answer", "stream"),
    [
        (github, {"records": None}),
        (stripe, {"pages": {"cursor": "data[-1].id", "param": "starting_after"}}),
        (slack, {"pages": {"cursor": "response_metadata.next_cursor", "param": "cursor"}}),
        (zendesk_export, {"pages": {"next_url": "after_url"}}),
        (django, {"pages": {"page": "page"}}),
        (lambda _: {"data": three(number("skip"))}, {"pages": {"offset": "skip"}, "params": {"limit": 100}}),
        (lambda _: {"data": three(3 * number("p") - 3)}, {"pages": {"page": "p"}}),
        (lambda _: {"data": three(3 * number("p"))}, {"pages": {"page": "p"}}),
        (last_page_when_out_of_range, {"pages": {"page": "p"}}),
        (wordpress_with_a_hidden_post, {"records": None}),
        (world_bank, {"records": "[1]", "pages": {"page": "p"}}),
        (lambda _: [{"rows": three(number("skip"))}], {"records": "[0].rows", "pages": {"offset": "skip"}}),
        (with_another_listings_end, {"pages": {"cursor": "next", "param": "at"}}),
        (graphql, {"records": "data.items.nodes", "pages": {"cursor": "data.items.pageInfo.endCursor", "param": "at"}}),
        (with_a_nested_end, {"pages": {"cursor": "data[-1].id", "param": "starting_after"}}),
        (stripe, {"pages": {"cursor": "data[-1].id", "param": "starting_after", "more": "mistyped"}}),
        (with_items_to_filter, {"records": "data[?id > `0`]", "pages": {"offset": "skip"}}),
        (with_items_to_filter, {"records": "data[?id > `0`]", "pages": {"page": "p"}}),
        (lambda _: {"data": ITEMS, "next": "x"}, {"pages": "none"}),
        (
            in_the_body,
            {"method": "POST", "body": {"paging": {"from": None}}, "pages": {"cursor": "next", "param": "paging.from"}},
        ),
    ],
)
def test_each_kind_of_paging_gives_every_record_once(api, answer, stream):
    run = api.tap(answer, {"records": "data"} | stream)

    assert (run.exit_code, run.records) == (0, ITEMS), run.stderr
    assert states(run)[-1]["currently_syncing"] is None and len(states(run)) > 3 - (stream.get("pages") == "none")


CURSOR = {"pages": {"cursor": "next", "param": "at"}}
PAGED = {"pages": {"page": "p"}}


@pytest.mark.parametrize(
    ("answer", "stream", "words"),
    [
        (stripe, {}, '"has_more" says that there are more pages'),
        (slack, {}, 'points to more pages, in "response_metadata.next_cursor"'),
        (slack, CURSOR, "points to more pages"),
        (lambda _: {"data": three(0), "total": 7}, {}, "3 of 7 records"),
        (lambda _: {"data": three(0), "total": 7, "has_more": False}, CURSOR, "3 of 7 records"),
        (world_bank, {"records": "[1]"}, "3 of 7 records"),
        (lambda _: {"data": three(0), "open": {"total": 2}, "meta": {"total": 7}, "shut": {"total": 1}}, {}, "3 of 7"),
        (lambda _: {"data": three(0), "@odata.count": 7}, {}, "3 of 7 records"),
        (lambda _: {"data": three(0), "offset": "itr3"}, {}, 'points to more pages, in "offset"'),
        (lambda _: {"data": None, "status": "error"}, {}, "an error"),
        (lambda _: ({"data": three(0)}, {"X-Total-Pages": "3"}), {}, "3 pages"),
        (lambda _: {"data": three(0), "next": "same"}, CURSOR, "a cursor came twice"),
        (lambda _: {"data": three(0)}, {"pages": {"page": "p"}}, "two pages are the same"),
        (lambda _: abort(500) if request.args else {"data": [], "next": 1}, CURSOR, "in 2 attempts: HTTP 500"),
        (lambda _: abort(404) if number("p") > 1 else {"data": ITEMS}, {"pages": {"page": "p"}}, "HTTP 404"),
        (lambda _: {"data": three(3 * number("p"))} if number("p") else abort(503), PAGED, "That was page 0"),
        (lambda _: {"ok": False, "error": "missing_scope"}, {}, "an error (missing_scope)"),
        (lambda _: {"data": None, "errors": [SECRET]}, {}, "an error"),
        (lambda _: {"results": ITEMS}, {}, 'Set "records" to "results"'),
        (lambda _: {"results": ITEMS}, {"records": None}, 'Set "records" to "results"'),
        (lambda _: {"data": ITEMS}, {"incremental": {"field": "updated"}}, 'in "updated"'),
    ],
)
def test_listing_never_ends_early_in_silence(api, answer, stream, words):
    run = api.tap(answer, {"records": "data"} | stream)

    assert (run.exit_code, states(run)[-1]["currently_syncing"]) == (3, "items") and words in run.stderr, run.stderr


def test_full_page_with_nothing_at_its_cursors_path_is_doubted(api):
    def stream(name):
        return {"name": name, "path": "/items", "records": "data", "pages": {"cursor": name, "param": "at"}}

    run = api.tap(
        lambda _: {"data": [{}] * 20, "scroll_id": "x", "end": None}, stream("scrol_id"), more=[stream("end")]
    )

    assert run.stderr.count("as a first page would") == 1 and 'nothing at "scrol_id"' in run.stderr


@pytest.mark.parametrize(
    ("auth", "is_right"),
    [
        ({"bearer": SECRET}, lambda: request.headers["Authorization"] == f"Bearer {SECRET}"),
        (
            {"basic": {"user": "é", "password": SECRET}},
            lambda: (request.authorization.username, request.authorization.password) == ("é", SECRET),
        ),
        ({"header": {"X-Key": SECRET}}, lambda: request.headers["X-Key"] == SECRET),
        ({"query": {"key": SECRET}}, lambda: request.args.getlist("key") == [SECRET]),
    ],
)
def test_credentials_go_to_every_page_and_no_other_origin(api, tmp_path, auth, is_right):
    other = Api(tmp_path)

    def answer(path):
        if path == "items":
            return redirect("/moved")
        following = f"{other.url}/x" if number("page") else f"?page=2&key={SECRET}"
        return {"data": three(0), "next": following} if is_right() else abort(401)

    run = api.tap(answer, {"records": "data", "pages": {"next_url": "next"}}, auth=auth)
    redirected = api.tap(lambda _: redirect(other.url + "/x"), auth=auth)

    other.server.shutdown()
    assert (len(run.records), run.exit_code, redirected.exit_code, other.seen) == (6, 3, 3, [])


@pytest.mark.parametrize("refresh_token", [None, "r0"])
def test_token_that_expires_in_mid_run_is_renewed(api, refresh_token):
    issued, uses = [], []

    def answer(path):
        if path == "token":
            is_fresh = request.form.get("refresh_token") == (refresh_token and f"r{len(issued)}")
            if not (is_fresh and request.authorization and request.authorization.password == SECRET):
                abort(401)
            issued.append(f"t{len(issued)}")
            return {"access_token": issued[-1], "refresh_token": f"r{len(issued)}"}
        uses.append(token := request.headers["Authorization"])
        return github(path) if token == f"Bearer {issued[-1]}" and uses.count(token) <= 2 else abort(401)

    oauth2 = {
        "token_url": f"{api.url}/token",
        "client_id": "me",
        "client_secret": SECRET,
        "refresh_token": refresh_token,
    }
    run = api.tap(answer, auth={"oauth2": oauth2})

    assert (run.records, len(issued)) == (ITEMS, 2), run.stderr


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": "0.5"}), (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "0.5"})],
)
def test_rate_limit_is_waited_out(api, status, headers):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return ITEMS if len(times) > 1 else ({}, status, headers)

    assert api.tap(answer).records == ITEMS and times[1] - times[0] >= 0.5


CHILD = {"name": "notes", "path": "/items/{items.id}/notes"}


def test_children_come_in_order_a_few_at_a_time_with_escaped_paths(api):
    ids, running, most = ["a/b", "c?d", "é #", 4, 5, 6], set(), []

    def answer(path):
        if path == "items":
            return [{"id": id_} for id_ in ids]
        running.add(path)
        most.append(len(running))
        time.sleep(0.2 if "a/b" in path else 0.03)
        running.discard(path)
        return [{"n": 1}]

    run = api.tap(answer, more=[CHILD], concurrency=3)

    assert run.records[6:] == [{"n": 1, "items_id": id_} for id_ in ids] and 1 < max(most) <= 3
    assert {"/items/a%2Fb/notes", "/items/c%3Fd/notes", "/items/%C3%A9%20%23/notes"} <= {url for url, _ in api.seen}


def test_page_zero_is_never_lost(api):
    troubles = [503]

    def answer(path):
        if path == "items":
            return ITEMS[:2]
        kind, parent = path.split("/")
        rows, page = ITEMS[:2] if parent == "1" else ITEMS, number("p")
        if kind == "flaky" and page == 0 and troubles:
            abort(troubles.pop())
        page = min(page, len(rows) // 3) if kind == "clamping" else page
        if not (data := rows[3 * page :][:3]) and kind == "refusing":
            abort(404)
        return {"data": data, "has_more": 3 * page + 3 < len(rows)} | ({} if data else {"total": 0})

    kinds, settings = ["flaky", "clamping", "refusing"], PAGED | {"records": "data", "skip_statuses": [404]}
    children = [{"name": kind, "path": f"/{kind}/{{items.id}}"} | settings for kind in kinds]
    run = api.tap(answer, more=children, concurrency=1)

    sent = [(message["stream"], message["record"]["id"]) for message in run.messages if message["type"] == "RECORD"]
    assert [[id_ for name, id_ in sent if name == kind] for kind in kinds] == [[1, 2, *range(1, 8)]] * len(kinds)


def test_inherited_fields_follow_a_given_schema_in_their_order(api):
    child = {"name": "notes", "path": "/" + "/".join(f"{{items.{name}}}" for name in "ebdac")}

    run = api.tap(lambda _: [dict.fromkeys("abcde", 1)], more=[child | {"schema": {"properties": {"z": {}}}}])

    *_, schema = (message["schema"] for message in run.messages if message["type"] == "SCHEMA")
    assert list(schema["properties"]) == ["z", *(f"items_{name}" for name in "ebdac")]


def test_value_that_would_leave_its_path_stops_the_tap(api):
    assert api.tap(lambda _: [{"id": ".."}], more=[CHILD]).exit_code == 3 and len(api.seen) == 1


def dated(*days):
    return [{"id": day, "at": f"2020-01-{day:02}T00:00:00Z"} for day in days]


INCREMENTAL = {
    "records": "data",
    "incremental": {"field": "at", "param": "since"},
    "pages": {"cursor": "next", "param": "c"},
}


def test_bookmark_of_an_unsorted_api_moves_only_at_its_end(api):
    pages = {None: {"data": dated(9, 2), "next": "b"}, "b": {"data": dated(3)}}

    cut = api.tap(lambda _: abort(500) if "c" in request.args else pages[None], INCREMENTAL)
    whole = api.tap(lambda _: pages[request.args.get("c")], INCREMENTAL)
    api.tap(lambda _: {"data": []}, INCREMENTAL, state=states(whole)[-1])

    assert (len(cut.records), {bookmark(state) for state in states(cut)}) == (2, {None})
    assert bookmark(states(whole)[-1]) == "2020-01-09T00:00:00Z" and api.seen[-1][0].endswith(
        "since=2020-01-09T00%3A00%3A00Z"
    )


@pytest.mark.parametrize("late", [lambda: datetime.now(UTC).isoformat(), lambda: "9999-01-01T00:00:00Z"])
def test_bookmark_never_passes_the_start_of_the_sync(api, late):
    run = api.tap(lambda _: {"data": [*dated(1), {"id": 2, "at": late()}]}, INCREMENTAL)

    assert bookmark(states(run)[-1]) == "2020-01-01T00:00:00Z"


@pytest.mark.parametrize(("moves", "size"), [(True, 3), (False, 3), (False, 6)])
def test_record_that_slips_between_two_pages_still_comes(api, moves, size):
    def answer(_):
        items = ITEMS[1:] + ITEMS[:moves] if len(api.seen) > 1 else ITEMS
        return {"data": items[number("skip") :][:size], "total": len(items)}

    run = api.tap(answer, {"records": "data", "pages": {"offset": "skip"}})

    assert (run.exit_code, {one["id"] for one in run.records}) == (0, set(range(1, 8))), run.stderr


def test_bookmark_goes_into_a_list_in_the_body(api):
    stream = {
        "method": "POST",
        "body": {"filters": [{"value": 0}]},
        "incremental": {"field": "id", "param": "filters[0].value"},
    }

    def answer(_):
        return [one for one in ITEMS if one["id"] >= request.json["filters"][0]["value"]]

    assert api.tap(answer, stream, state=states(api.tap(answer, stream))[-1]).records == ITEMS[-1:]


def test_sorted_api_is_held_to_its_word(api):
    pages = {None: {"data": dated(1, 5), "next": "b"}, "b": {"data": dated(3)}}

    run = api.tap(
        lambda _: pages[request.args.get("c")], INCREMENTAL | {"incremental": {"field": "at", "sorted": True}}
    )

    assert (run.exit_code, bookmark(states(run)[-1])) == (3, "2020-01-05T00:00:00Z") and "do not ascend" in run.stderr


def test_new_child_catches_up_on_old_parents(api):
    def answer(path):
        since = request.args.get("since", "")
        return {"data": [one for one in dated(1, 2) if one["at"] >= since]} if path == "items" else [{"n": 1}]

    state = states(api.tap(answer, INCREMENTAL))[-1]
    run = api.tap(answer, INCREMENTAL, more=[CHILD], state=state)

    assert run.records == [*dated(2), {"n": 1, "items_id": 1}, {"n": 1, "items_id": 2}]


def test_child_starts_afresh_when_its_bookmarks_field_changes(api):
    def sync(field, state):
        child = CHILD | {"incremental": {"field": field}}
        return api.tap(lambda path: ITEMS[:1] if path == "items" else dated(2, 3), more=[child], state=state)

    changed = sync("id", states(sync("at", None))[-1])
    interrupted, whole = (sync("id", state) for state in (states(changed)[-3], states(changed)[-1]))

    assert [[one["id"] for one in run.records[1:]] for run in (changed, interrupted, whole)] == [[2, 3], [2, 3], [3]]


def test_types_come_from_all_records_and_numbers_keep_their_digits(api):
    pages = {
        None: '{"data": [{"n": 1, "late": null, "day": "2031-01-14"}], "next": "b"}',
        "b": '{"data": [{"n": 12345678901234567.80, "late": 2, "day": "soon"}]}',
    }

    run = api.tap(lambda _: Response(pages[request.args.get("c")]), INCREMENTAL | {"incremental": None})

    (schema,) = (message["schema"] for message in run.messages if message["type"] == "SCHEMA")
    assert schema["properties"] == {
        name: {"type": [type_, "null"]} for name, type_ in [("n", "number"), ("late", "integer"), ("day", "string")]
    }
    assert str(run.records[1]["n"]) == "12345678901234567.80"


def test_slow_api_reaches_checkpoints_and_may_widen_a_type_later(api, postgres):
    released = threading.Event()

    def answer(_):
        if "c" not in request.args:
            return {"data": [{"id": 1, "at": 1, "n": 1, "late": None}], "next": "b"}
        released.wait(30)
        return {"data": [{"id": 2, "at": 2, "n": 15.5, "late": 3}]}

    api.answer = answer
    api.config(INCREMENTAL | {"key_properties": ["id"]})
    target = postgres.start(["--", "tap-rest", "-c", "tap.json"], checkpoint={"records": 1}, state_id="s")

    wait_until(lambda: time.sleep(0.1) or postgres.rows("items"))
    released.set()

    assert target.wait() == 0 and postgres.column("n", "items") == ["1", "15.5"]
    assert postgres.types("items")["late"] == "bigint"


def test_quiet_day_keeps_the_columns_that_rules_need(api, target):
    api.config(INCREMENTAL | {"key_properties": ["id"]})
    rules = [{"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "at"}}]
    for days in ([], [1], []):
        api.answer = lambda _, days=days: {"data": dated(*days)}
        run = target.feed(
            b"",
            ["--", "tap-rest", "-c", "tap.json"],
            state_id="s",
            streams={"items": {"mode": "upsert", "expectations": rules}},
        )
        assert run.exit_code == 0, run.stderr

    assert target.ids("items") == [1]


def test_catalog_chooses_streams_and_fields(api):
    def answer(path):
        return [{"id": 1, "private": 2}] if path == "items" else [{"n": 1, "private": 2}]

    catalog = loads(api.tap(answer, arguments=["--discover"], more=[CHILD]).stdout)
    items, notes = catalog["streams"]
    items["metadata"][0]["metadata"]["selected"] = notes["metadata"][2]["metadata"]["selected"] = False
    (api.folder / "catalog.json").write_text(json.dumps(catalog))

    run = api.tap(answer, arguments=["--catalog", "catalog.json"], more=[CHILD])

    assert run.records == [{"n": 1, "items_id": 1}] and '"metric": "http_request_duration"' in run.stderr


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        ({"path": "/x/{item.id}"}, 'Did you mean "items"'),
        ({"path": "/x/{id}"}, "{tickets.id}"),
        ({"path": "/x/{items.id}"}, "its own ancestor"),
        ({"path": "http://127.0.0.1:9/x"}, "another origin"),
        ({"pages": {"cursor": "next"}}, "cursor with param"),
        ({"pages": {"page": "p"}, "incremental": {"field": "id", "sorted": True}}, 'Remove "sorted"'),
        ({"records": "data["}, "not a JMESPath"),
        ({"schema": "absent.json"}, "absent.json"),
    ],
)
def test_wrong_settings_are_refused_before_any_request(api, stream, words):
    run = api.tap(github, stream)

    assert (run.exit_code, api.seen) == (2, []) and words in run.stderr


def test_example(tmp_path, api_url):
    example(tmp_path, "helpdesk")
    load, tap = ["target-validated", "--config", "load.yml"], ["--", "tap-rest", "--config", "tap.yml"]

    first, second = (
        recorded(tmp_path, *load, tail=tap, env={"API_URL": api_url, "HELPDESK_TOKEN": "helpdesk-token-7"})
        for _ in range(2)
    )

    assert [run.result["streams"]["tickets"]["loaded"] for run in (first, second)] == [60, 1]
    assert (
        read_parquet(tmp_path / "lake/tickets.parquet")[49][3],
        len(read_parquet(tmp_path / "lake/comments.parquet")),
    ) == (Decimal("15.5"), 90)
