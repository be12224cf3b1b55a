import pytest
from harness import DATE, DATE_TIME, PARTS, TEXT, finished, record, rule, schema, state

LENIENT = {"on_invalid": "quarantine", "max_rejected_percent": 100}
UPSERT = {"mode": "upsert"}
RECORDS = [{"id": 1, "quantity": 1}, {"id": 2, "quantity": -2}, {"id": 3, "quantity": -3}]


def corrected(target, run, *changes):
    text = (target.folder / run.result["rejected_path"]).read_text()
    for old, new in changes:
        text = text.replace(old, new)
    (target.folder / "fixed.singer").write_text(text)


def replay(target, *more, **settings):
    return target.feed(b"", ["--replay", "fixed.singer", *more], **settings)


@pytest.mark.parametrize("mode", ["append", "upsert", "insert_ignore", "replace"])
def test_stored_key_is_skipped_unless_told(target, mode):
    corrected(target, target.load(RECORDS, stream={"mode": mode}, **LENIENT), (": -", ": "))
    target.load([RECORDS[0]] * (mode == "replace") + [{"id": 3, "quantity": 30}], stream={"mode": mode})

    run = replay(target, stream={"mode": mode})
    assert (target.column("quantity"), run.counts) == (["1", "2", "30"], {"loaded": 1, "duplicates": 1})
    assert "Skipped 1 record whose key is already stored (3)" in run.stderr

    for _ in range(2):
        replay(target, "--overwrite", stream={"mode": mode})
    assert target.column("quantity") == (["1", "2", "30", "3"] if mode == "append" else ["1", "2", "3"])


def test_keyless_file_adds_each_record_once_as_it_gets_corrected(target):
    run = target.load([*RECORDS, RECORDS[1]], key=[], **LENIENT)

    for changes in ([(": -2", ": 2")], [(": -2", ": 2")], [(": -", ": ")], [(": -", ": ")]):
        corrected(target, run, *changes)
        assert replay(target, **LENIENT).exit_code == 0

    assert target.ids() == [1, 2, 2, 3]


def test_per_row_rules_apply_and_the_others_do_not(target):
    rules = [
        rule("table_row_count_to_be_between", min_value=50),
        rule("column_values_to_be_between", column="quantity", max_value=2),
    ]
    corrected(target, target.load(RECORDS, **LENIENT), (": -", ": "))

    run = replay(target, stream={"expectations": rules}, **LENIENT)

    assert (target.ids(), run.counts) == ([1, 2], {"loaded": 1, "rejected": 1})


def test_state_does_not_move(target):
    nan = b'{"type": "RECORD", "stream": "parts", "record": {"id": 2, "quantity": NaN}}\n'
    first = target.feed([*finished(schema(), record({"id": 1}), nan), state({"n": 1})], state_id="s", **LENIENT)
    corrected(target, first, ("NaN", "5"))
    with (target.folder / "fixed.singer").open("a") as file:
        file.write('{"type": "STATE", "value": {"n": 99}}\n')

    run = replay(target, state_id="s")
    target.feed(b"", ["--", "sh", "-c", 'cp "$2" seen', "tap"], state_id="s")

    assert (run.stdout, target.ids(), (target.folder / "seen").read_text()) == ("", [1, 2], '{"n":1}')


def test_record_is_known_again_in_a_replays_own_rejected_file(target):
    first = target.load(RECORDS, key=[], stream={"mode": "replace"}, **LENIENT)
    corrected(target, first, (": -2", ": 2"))
    second = replay(target, stream={"mode": "replace"}, **LENIENT)

    for run in (second, first):
        corrected(target, run, (": -", ": "))
        replay(target, stream={"mode": "replace"})

    assert target.ids() == [1, 2, 3] and len(list(target.folder.glob("lake/*.csv"))) <= 1


def test_overwrite_does_not_append_what_an_earlier_replay_loaded(target):
    stream = {"mode": "append"}
    corrected(target, target.load(RECORDS, stream=stream, **LENIENT), (": -", ": "))

    replay(target, stream=stream)
    replay(target, "--overwrite", stream=stream)

    assert target.ids() == [1, 2, 3]


def test_record_that_is_changed_after_its_replay_is_not_loaded_twice(target):
    first = target.load(RECORDS, key=[], **LENIENT)

    for quantity in (": ", ": 1"):
        corrected(target, first, (": -", quantity))
        run = replay(target)

    assert target.ids() == [1, 2, 3] and "Skipped 2 records that an earlier replay loaded" in run.stderr


def test_insert_ignore_keeps_the_first_correction_of_a_key(target):
    stream = {"mode": "insert_ignore"}
    corrected(target, target.load([RECORDS[1], RECORDS[2] | {"id": 2}], stream=stream, **LENIENT), (": -", ": "))

    replay(target, stream=stream)

    assert target.column("quantity") == ["2"]


@pytest.mark.parametrize(
    ("old", "new"),
    [((DATE, "2031-01-01"), (DATE_TIME, "2031-01-01T00:00:00Z")), ((TEXT, "a"), ({}, "a"))],
)
def test_stored_key_is_found_after_its_column_widened(target, old, new):
    def load(type_, key, quantity):
        columns = PARTS | {"code": type_}
        return target.load([{"code": key, "quantity": quantity}], columns, ["code"], stream=UPSERT, **LENIENT)

    corrected(target, load(*old, -5), (": -", ": "))
    load(*new, 9)

    assert (replay(target, stream=UPSERT).counts, target.column("quantity")) == ({"duplicates": 1}, ["9"])


def test_replay_says_when_the_good_records_were_never_published(csv):
    corrected(csv, csv.run(RECORDS), (": -", ": "))

    assert "published nothing, and this file lacks its 1 good record." in replay(csv).stderr


def test_record_that_is_no_json_keeps_its_identity_through_two_replays(csv):
    not_json = b'{"type": "RECORD", "stream": "parts", "record": {"id": 3, "quantity": NaN}}\n'
    first = csv.feed(finished(schema(key=()), record(RECORDS[1]), record(RECORDS[0]), not_json), **LENIENT)
    corrected(csv, first, (": -", ": "))
    corrected(csv, replay(csv, **LENIENT), ("NaN", "3"))

    replay(csv)

    assert csv.ids() == [1, 2, 3]
