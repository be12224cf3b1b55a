"""Change feeds: folding, absent fields, deletes, held records and replays."""

import json
import random
from decimal import Decimal

import pytest
from harness import DATE_TIME, INTEGER, NUMBER, TEXT, encode, loads, record, rule, schema, started, state, wait_until

pytestmark = pytest.mark.parquet

FEED = {"id": INTEGER, "name": TEXT, "n": INTEGER, "_sdc_deleted_at": DATE_TIME, "_sdc_lsn": INTEGER}
GONE = {"_sdc_deleted_at": "2031-01-14T08:00:00Z"}
RULES = [
    rule("column_values_to_not_be_null", column="name"),
    rule("column_values_to_be_unique", column="name"),
    rule("column_values_to_be_between", column="n", min_value=0),
]
CHECKED = {"mode": "upsert", "expectations": RULES}
QUARANTINE = {"on_invalid": "quarantine", "max_rejected_percent": 100}
A = {"id": 1, "name": "a", "n": 1}


def send(target, *records, properties=FEED, required=(), exit_code=0, stream=CHECKED, **settings):
    messages = [schema(properties, required=required), *map(record, records)]
    return started(target, messages, exit_code, stream={"mode": "upsert"} | stream, **settings)


def table(target, *columns):
    """The rows, as in "1 a 1", with a star on those that are marked as deleted."""
    rows = sorted(target.rows(), key=lambda row: int(row["id"]))
    return [
        " ".join(row[name] or "-" for name in columns or ("id", "name", "n")) + "*" * bool(row.get("_sdc_deleted_at"))
        for row in rows
    ]


def held(target):
    return [
        line for path in sorted(target.folder.glob("runs/held/*/*.singer")) for line in path.read_text().splitlines()
    ]


def test_changes_are_folded_before_anything_judges_them(target):
    run = send(
        target, {"id": 1, "name": "a", "n": "bad"}, {"id": 1, "n": -5}, {"id": 1, "n": 2}, A | {"id": 2, "name": "b"}
    )

    assert (run.exit_code, run.counts, table(target)) == (0, {"loaded": 2, "duplicates": 2}, ["1 a 2", "2 b 1"])


def test_row_that_nearly_fills_a_postgres_page_takes_changes(target):
    wide = dict.fromkeys((f"w{number}" for number in range(550)), 1)
    settings = {"properties": FEED | dict.fromkeys(wide, INTEGER), "stream": {}}
    send(target, *({"id": id_} | wide for id_ in (1, 2, 3)), **settings)

    send(target, {"id": 1} | GONE, {"id": 2} | wide | {"w0": 2}, {"id": 3, "w549": 3}, **settings)

    assert table(target, "id", "w0", "w549") == ["1 1 1*", "2 2 1", "3 1 3"]


def test_change_that_json_cannot_hold_is_superseded_too(csv):
    line = b'{"type": "RECORD", "stream": "parts", "record": {"id": 1, "name": "a", "n": NaN}}\n'

    run = started(csv, [schema(FEED), line, record({"id": 1, "n": 2})], stream=CHECKED)

    assert (run.exit_code, table(csv)) == (0, ["1 a 2"])


def test_absent_field_stays_and_is_not_judged_but_a_null_is_a_null(target):
    send(target, {"id": 1, "n": 1}, {"id": 2, "name": "b", "n": 1}, stream={})

    run = send(target, {"id": 1, "n": 5}, {"id": 2, "n": None}, required=["name"])

    assert (run.exit_code, table(target)) == (0, ["1 - 5", "2 b -"])


@pytest.mark.parametrize(
    ("settings", "broken"), [({"required": ["name"], "stream": {}}, "required"), ({}, RULES[0]["type"])]
)
def test_key_that_is_not_stored_is_judged_whole(target, settings, broken):
    send(target, A)

    run = send(target, {"id": 1, "n": 2}, {"id": 2, "n": 2}, **settings, **QUARANTINE)

    assert (table(target), [error["rule"] for error in run.rejected[0]["errors"]]) == (["1 a 2"], [broken])


def test_rejected_record_is_the_folded_one(csv):
    run = send(csv, A, {"id": 1, "n": -1})

    assert [(one["record"], one["line"]) for one in run.rejected] == [(A | {"n": -1}, 3)]


def test_rule_on_two_columns_judges_the_row_as_it_will_be(target):
    stream = {"expectations": [rule("rows_to_meet_condition", condition="n <= length(name)")]}
    send(target, {"id": 1, "name": "abc", "n": 1}, {"id": 2, "name": "b", "n": 1}, stream=stream)

    send(target, {"id": 1, "n": 3}, {"id": 2, "n": 3}, stream=stream, **QUARANTINE)

    assert table(target) == ["1 abc 3", "2 b 1"]


def test_expressions_and_where_work_from_the_stored_values(target):
    properties = FEED | {"price": NUMBER}
    stream = {"set": {"name": "md5(name)[:4]", "total": "price * n"}, "where": "price > 0"}
    send(target, A | {"price": Decimal("1.50")}, properties=properties, stream=stream)

    run = send(target, {"id": 1, "n": 3}, properties=properties, stream=stream)

    assert (run.counts, table(target, "name", "price", "total")) == ({"loaded": 1}, ["0cc1 1.50 4.50"])


def test_expression_that_lacks_an_input_which_is_not_stored_rejects_its_record(target):
    stream = {"select": {"id": "id", "label": "name || n"}}
    send(target, A, stream=stream)

    run = send(target, {"id": 1, "n": 2}, stream=stream)

    assert (run.exit_code, table(target, "label")) == (1, ["a1"]) and "the change lacks this field" in run.stderr


def test_calculated_key_finds_its_stored_row(target):
    stream = {"set": {"id": "id + 100"}}
    send(target, A, A | {"id": 2}, stream=stream)

    send(target, {"id": 1, "n": 2}, {"id": 2} | GONE, stream=stream)

    assert table(target) == ["101 a 2", "102 a 1*"]


def test_absent_values_stay_in_a_table_of_the_users(postgres):
    postgres.create("create table parts (id int primary key, name varchar(3) not null, n smallint, tags text[])")
    properties = FEED | {"tags": {"type": "array"}}
    send(postgres, A | {"tags": ["x"]}, properties=properties)

    send(postgres, {"id": 1, "n": 2}, properties=properties)
    send(postgres, {"id": 1, "name": "too long"} | GONE, properties=properties)

    assert table(postgres, "name", "n", "tags") == ['a 2 ["x"]*']


def test_change_to_a_key_that_a_table_holds_twice_is_refused(postgres):
    postgres.create("create table parts (id int, name text, n int); insert into parts values (1, 'a', 1), (1, 'b', 1)")

    run = send(postgres, {"id": 1, "n": 2})

    assert (run.exit_code, sorted(table(postgres))) == (3, ["1 a 1", "1 b 1"]) and run.counts == {"withheld": 1}


def test_undeclared_and_nested_fields(target):
    properties = FEED | {"size": {"type": ["object", "null"], "properties": {"w": INTEGER, "h": INTEGER}}}
    whole = {"size": {"w": 1, "h": 2}, "more": 7}
    send(target, A | whole, A | whole | {"id": 2}, properties=properties, stream={}, flatten_depth=1)

    delete = {"id": 1, "size": {"w": None}} | GONE
    send(target, delete, {"id": 2, "size": {"w": 3}, "other": 8}, properties=properties, stream={}, flatten_depth=1)

    assert table(target, "size__w", "size__h") == ["1 2*", "3 -"]
    assert list(map(json.loads, target.column("_extra"))) == [{"more": 7}, {"more": 7, "other": 8}]


def test_columns_come_and_go_within_a_run(target):
    plain = {"id": INTEGER, "name": TEXT, "old": TEXT}
    messages = [schema(plain), record({"id": 1, "name": "a", "old": "x"}), schema(FEED), record({"id": 1, "n": 2})]

    started(target, messages, stream=CHECKED)

    assert table(target, "name", "n", "old") == ["a 2 x"] and "_extra" not in target.rows()[0]


@pytest.mark.parametrize(
    ("delete", "row"),
    [
        ({}, "1 a 1*"),
        ({"name": None, "n": None}, "1 a 1*"),
        ({"name": "z", "n": 2}, "1 z 2*"),
        ({"name": "z", "n": -2}, "1 a 1*"),
        ({"n": "bad"}, "1 a 1*"),
    ],
)
def test_delete_marks_its_row_and_publishes_only_values_that_pass(target, delete, row):
    send(target, A)

    run = send(target, {"id": 1} | delete | GONE, required=["name"])

    assert (run.exit_code, run.counts, run.stream["deleted"], table(target)) == (0, {"loaded": 1}, 1, [row])


@pytest.mark.parametrize(("hard_delete", "rows"), [(True, []), (False, ["1 a 1*"])])
@pytest.mark.parametrize("stream", [CHECKED, {"where": "n > 0"}])
def test_delete_takes_effect_if_the_insert_after_it_is_not_published(target, stream, hard_delete, rows):
    send(target, A)

    run = send(target, {"id": 1} | GONE, A | {"n": -1}, stream=stream, hard_delete=hard_delete, **QUARANTINE)

    assert (table(target), run.stream["deleted"]) == (rows, 1)


def test_delete_that_an_insert_undoes_is_a_duplicate(csv):
    run = send(csv, A, {"id": 1} | GONE, A | {"n": 2})

    assert (run.counts, run.stream["deleted"], table(csv)) == ({"loaded": 1, "duplicates": 2}, 0, ["1 a 2"])


@pytest.mark.parametrize("first", [{"n": 1}, GONE])
def test_later_change_wins_where_two_keys_become_one(target, first):
    stream = {"set": {"id": "abs(id)"}}
    send(target, A, stream=stream)

    send(target, {"id": -1} | first, A | {"n": 2}, stream=stream, hard_delete=True)

    assert table(target) == ["1 a 2"]


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ({"id": "abs(id)"}, {"id": -1}, {"id": 1}),
        ({"size": "abs(code)", "id": "size + 0"}, {"code": -1}, {"code": 1}),
        ({"id": "coalesce(id, code)"}, {"id": None, "code": 1}, {"id": 1, "code": None}),
    ],
)
def test_changes_are_folded_by_their_calculated_key(csv, key, first, second):
    stream = CHECKED | {"select": key | {"name": "name", "n": "n"}, "key_properties": ["id"]}
    broken = [dict.fromkeys(first, bad) | {"n": 1} for bad in ("x", "y")]
    changes = [first | {"name": "a", "n": -1}, second | {"n": 2}, *broken]

    run = send(csv, *changes, properties=FEED | {"code": INTEGER}, stream=stream, **QUARANTINE)

    assert (run.counts, table(csv, "name", "n")) == ({"loaded": 1, "duplicates": 1, "rejected": 2}, ["a 2"])


def test_key_that_reads_another_output_keeps_its_rows_apart(csv):
    select = {"loud": "upper(name)", "code": "loud || n", "id": "id"}

    send(csv, A, A | {"id": 2, "name": "b"}, stream={"select": select, "key_properties": ["code"]})

    assert table(csv, "code") == ["A1", "B1"]


@pytest.mark.parametrize("stream", [CHECKED, {"where": "n > 0"}])
def test_large_value_of_a_change_that_was_set_aside_arrives_with_the_next(target, stream):
    send(target, A)
    long = [{"id": id_, "name": str(id_) * 3000, "n": -1} for id_ in (1, 2)]
    send(target, *long, stream=stream, **QUARANTINE)

    send(target, {"id": 1, "n": 2}, {"id": 2, "n": 2}, stream=stream)
    assert target.column("name") == ["1" * 3000, "2" * 3000]

    send(target, {"id": 1, "name": "short"}, stream=stream)
    send(target, {"id": 1, "n": 3}, stream=stream)
    assert table(target)[0] == "1 short 3"


@pytest.mark.parametrize("by_replay", [True, False])
def test_large_value_that_was_set_aside_does_not_outlive_a_newer_one(csv, by_replay):
    send(csv, A)
    run = send(csv, {"id": 1, "name": "x" * 300, "n": -1}, **QUARANTINE)
    if by_replay:
        rejected = (csv.folder / run.result["rejected_path"]).read_text()
        (csv.folder / "fixed.singer").write_text(rejected.replace("x" * 300, "new").replace(": -1", ": 1"))
        csv.feed(b"", ["--replay", "fixed.singer", "--overwrite"], stream=CHECKED)
    else:
        send(csv, A | {"name": "new"}, stream={"mode": "replace"})

    send(csv, {"id": 1, "n": 2})

    assert table(csv) == ["1 new 2"]


def test_integer_key_is_one_key_however_it_is_spelled(csv):
    send(csv, A)

    send(csv, A | {"name": "b"}, {"id": Decimal("1.0"), "n": 2})

    assert table(csv) == ["1 b 2"]


def test_undeclared_fields_are_merged_beside_a_taps_own_extra(csv):
    for undeclared in ({"x": 1, "y": 1}, {"x": 2}):
        send(csv, A | undeclared, properties=FEED | {"_extra": TEXT})

    assert csv.column("_extra_") == ['{"x":2,"y":1}']


def test_rule_whose_condition_was_sent_judges_the_stored_value(csv):
    vips = rule(
        "column_values_to_be_between", column="n", max_value=0, row_condition='name=="vip"', condition_parser="pandas"
    )
    send(csv, A)

    assert send(csv, {"id": 1, "name": "vip"}, stream={"expectations": [vips]}).exit_code == 1


def test_hash_that_is_salted_with_the_key_stays(csv):
    stream = {"set": {"name": "name || id"}}
    send(csv, A, stream=stream)

    run = send(csv, {"id": 1, "n": 2}, stream=stream)

    assert (table(csv), run.result["rejected_path"]) == (["1 a1 2"], None)


def test_value_is_judged_by_the_schema_that_it_came_under(target):
    messages = [schema(FEED), record(A), schema(FEED | {"n": TEXT}), record({"id": 1, "name": "b"})]

    assert (started(target, messages, stream={"mode": "upsert"}).exit_code, table(target)) == (0, ["1 b 1"])


def test_deletes_are_no_part_of_the_rules_on_live_rows(target):
    stream = {"expectations": [*RULES, rule("column_mean_to_be_between", column="n", min_value=1)], "where": "n > 0"}
    send(target, A, A | {"id": 2, "name": "b"}, stream=stream)

    assert send(target, A | GONE, A | {"id": 3}, {"id": 9} | GONE, stream=stream).counts == {"loaded": 3}
    assert send(target, {"id": 2, "n": -1} | GONE, stream=stream).counts == {"loaded": 1}
    assert table(target) == ["1 a 1*", "2 b 1*", "3 a 1"]


def test_hard_delete_removes_even_the_last_row_and_a_new_one_keeps_nothing_of_it(target):
    send(target, A, A | {"id": 2, "name": "b"})

    send(target, {"id": 1} | GONE, {"id": 2} | GONE, {"id": 2, "name": "c"}, hard_delete=True)
    assert table(target) == ["2 c -"]

    assert (send(target, {"id": 2} | GONE, hard_delete=True).exit_code, table(target)) == (0, [])


@pytest.mark.parametrize("delete", [GONE, {"id": "x"} | GONE, {"id": 1, "_sdc_deleted_at": "lately"}])
def test_delete_with_a_wrong_key_or_mark_is_rejected(target, delete):
    send(target, A)

    assert (send(target, delete).counts, table(target)) == ({"rejected": 1}, ["1 a 1"])


@pytest.mark.parametrize(
    ("properties", "setting", "row"),
    [(FEED, False, "1 - 2"), ({"id": INTEGER, "name": TEXT, "n": INTEGER}, True, "1 a 2")],
)
def test_setting_says_otherwise(target, properties, setting, row):
    send(target, A, {"id": 1, "n": 2}, properties=properties, stream={"change_feed": setting})

    assert table(target) == [row]


@pytest.mark.parametrize("ending", ["rule", "tap", "line", "database"])
def test_records_of_a_run_that_failed_are_held_for_the_next(target, ending):
    first = [
        schema(FEED),
        *[b'{"type": "RECORD"\n'] * (ending == "line"),
        record(A),
        record({"id": 2, "name": "b", "n": -5}),
    ]
    settings = {"stream": CHECKED} | ({"user": "nobody", "destination": target.name} if ending == "database" else {})
    failed = started(target, first, 1, **settings) if ending == "tap" else target.feed(first, **settings)
    assert failed.exit_code and failed.result["held_path"] in failed.stderr

    run = send(target, {"id": 2, "n": 5}, keep_runs=1)

    assert (table(target), run.counts, held(target)) == (["1 a 1", "2 b 5"], {"loaded": 2, "duplicates": 1}, [])


def test_records_are_held_through_a_kill_and_for_their_owner_only(target):
    with target.start(stream=CHECKED) as process:
        process.stdin.write(encode([schema(FEED), record(A)]))
        process.stdin.flush()
        wait_until(lambda: len(held(target)) == 2)
        process.kill()
    assert [path.stat().st_mode & 0o077 for path in target.folder.glob("runs/held/*/*")] == [0]

    send(target)

    assert table(target) == ["1 a 1"]


def test_records_are_held_however_their_schema_is_spelled(csv):
    escaped = encode([schema(FEED)]).replace(b'"schema"', rb'"sche\u006Da"')

    started(csv, [escaped, record(A)], 1, stream=CHECKED)

    assert len(held(csv)) == 2


def test_held_records_go_to_their_own_table_only(csv):
    send(csv, A, exit_code=1)

    elsewhere = send(csv, destination_path="other")
    assert "a stream that this run did not get" in send(csv, stream={"table": "copy"}).stderr

    assert (len(held(csv)), csv.rows("copy")) == (2, []) and "holds records for another table" in elsewhere.stderr


def test_replace_supersedes_what_is_held(target):
    send(target, A, exit_code=1)

    send(target, A | {"id": 2}, stream={"mode": "replace"})
    send(target)

    assert table(target) == ["2 a 1"]


@pytest.mark.parametrize("exit_code", [0, 1])
def test_tap_that_sends_everything_again_does_not_fill_the_disk(csv, exit_code):
    for _ in range(4):
        run = send(csv, A, {"id": 1, "n": -1}, {"id": 2, "name": "b"}, exit_code=exit_code)

    assert (len(held(csv)), run.stream["received"]) == (4, 6)


def test_checkpoint_needs_no_state_on_a_feed_and_releases_what_it_published(target):
    with target.start(stream=CHECKED, checkpoint={"seconds": 0.1}) as process:
        process.stdin.write(encode([schema(FEED), record(A)]))
        process.stdin.flush()
        wait_until(lambda: target.rows() and not held(target))
        process.kill()

    assert table(target) == ["1 a 1"]


def test_update_that_comes_again_meets_its_delete(target):
    changes = [record({"id": 1, "n": 2}), state({}), record({"id": 1} | GONE), state({})]
    settings = {"stream": CHECKED, "hard_delete": True, "checkpoint": {"records": 1}}
    send(target, A)
    started(target, [schema(FEED), *changes], 1, **settings)

    run = started(target, [schema(FEED), *changes], **settings)

    assert (run.exit_code, table(target), list(target.folder.glob("runs/held/*"))) == (0, [], [])


def replayed(target, failed, *arguments, **settings):
    (target.folder / "fixed.singer").write_text(
        (target.folder / failed.result["rejected_path"]).read_text().replace(":-", ":").replace(": -", ": ")
    )
    return target.feed(b"", ["--replay", "fixed.singer", *arguments], stream=CHECKED, **settings)


def test_replayed_update_applies_only_if_no_newer_change_is_stored(target):
    send(target, A | {"_sdc_lsn": 9}, {"id": 2, "name": "b", "n": 1})
    failed = send(target, {"id": 1, "n": -2, "_sdc_lsn": 10}, {"id": 2, "n": -2, "_sdc_lsn": 11}, **QUARANTINE)
    send(target, {"id": 2, "n": 3, "_sdc_lsn": 100})

    run = replayed(target, failed)

    assert table(target) == ["1 a 2", "2 b 3"] and "Skipped 1 record" in run.stderr


@pytest.mark.parametrize("has_positions", [True, False])
def test_replay_of_an_older_change_keeps_the_large_value_of_a_newer_one(csv, has_positions):
    older, newer = ({"id": 1, "n": -at, "_sdc_lsn": at if has_positions else None} for at in (2, 3))
    send(csv, A)
    failed = send(csv, older, **QUARANTINE)
    send(csv, newer | {"name": "x" * 300}, **QUARANTINE)

    assert replayed(csv, failed, "--overwrite").counts == {"loaded": 1}
    send(csv, {"id": 1, "n": 4})

    assert table(csv) == [f"1 {'x' * 300} 4"]


@pytest.mark.parametrize(("corrected", "name"), [(0, "x" * 300), (1, "corrected")], ids=["older", "newer"])
def test_replay_tells_which_of_one_runs_rejected_changes_is_newer(csv, corrected, name):
    send(csv, A)
    changes = [record({"id": 1, "n": -2}), state({}), record({"id": 1, "n": -3, "name": "x" * 300})]
    failed = started(csv, [schema(FEED), *changes], stream=CHECKED, checkpoint={"records": 1}, **QUARANTINE)
    path = csv.folder / failed.result["rejected_path"]
    path.write_bytes(encode([loads(path.read_text().split("\n")[0]), failed.rejected[corrected]]))
    path.write_text(path.read_text().replace("x" * 300, "corrected"))

    assert replayed(csv, failed, "--overwrite").counts == {"loaded": 1}
    send(csv, {"id": 1, "n": 4})

    assert table(csv) == [f"1 {name} 4"]


@pytest.mark.parametrize("hard_delete", [False, True])
def test_replay_does_not_bring_back_a_row_that_was_deleted_since(target, hard_delete):
    bad = [{"id": id_, "name": str(id_), "n": -1, "_sdc_lsn": id_} for id_ in (1, 2)]
    failed = send(target, *bad, hard_delete=hard_delete, **QUARANTINE)
    send(target, {"id": 1, "_sdc_lsn": 3} | GONE, hard_delete=hard_delete)

    replayed(target, failed, hard_delete=hard_delete)

    assert table(target) == ["2 2 1"]


def test_null_of_an_update_outlives_a_delete_in_the_same_run(target):
    send(target, A)

    send(target, {"id": 1, "n": None}, {"id": 1, "name": None} | GONE)

    assert table(target) == ["1 a -*"]


def model(changes, hard_delete):
    rows = {}
    for change in changes:
        sent = {name: value for name, value in change.items() if value is not None or "_sdc_deleted_at" not in change}
        if hard_delete and "_sdc_deleted_at" in change:
            del rows[change["id"]]
        else:
            rows[change["id"]] = rows.get(change["id"], {}) | {"_sdc_deleted_at": None} | sent
    return [
        f"{id_} {row['name']} {'-' if row['n'] is None else row['n']}" + "*" * bool(row["_sdc_deleted_at"])
        for id_, row in sorted(rows.items())
    ]


def some_changes(chance, count):
    """What a database could log: inserts, updates that may leave a field out, and deletes."""
    live = set()
    for number in range(count):
        id_, values = chance.randrange(6), {"name": f"v{number}", "n": chance.choice([None, number, number])}
        if id_ in live and chance.random() < 0.3:
            live.remove(id_)
            yield {"id": id_} | chance.choice([{}, {"name": None, "n": None}]) | GONE
        else:
            yield {"id": id_} | {name: one for name, one in values.items() if id_ not in live or chance.random() < 0.6}
            live.add(id_)


@pytest.mark.parametrize("hard_delete", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_any_changes_cut_anywhere_give_the_models_table(target, seed, hard_delete):
    chance = random.Random(f"{seed} {target.name} {hard_delete}")
    changes, done = list(some_changes(chance, 40)), 0
    while done < len(changes):
        some = changes[done : done + chance.randint(1, 14)]
        messages = [one for change in some for one in [record(change), *[state({})] * (chance.random() < 0.3)]]
        trouble = chance.choice([None, None, "tap", "rule"])
        rules = [*RULES, *[rule("table_row_count_to_be_between", max_value=1)] * (trouble == "rule")]
        settings = {"hard_delete": hard_delete, "checkpoint": chance.choice([None, {"records": chance.randint(1, 5)}])}
        started(
            target,
            [schema(FEED), *messages],
            int(trouble == "tap"),
            stream=CHECKED | {"expectations": rules},
            **settings,
        )
        # Some taps send again what was not acknowledged, and some never do.
        done += 0 if trouble and chance.random() < 0.3 else len(some)

    assert send(target, hard_delete=hard_delete).exit_code == 0
    assert (table(target), held(target)) == (model(changes, hard_delete), [])
