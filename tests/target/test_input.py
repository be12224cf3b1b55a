"""Lines, names, batches and limits."""

import gzip
import resource

import pytest
from harness import INTEGER, TEXT, encode, finished, record, schema, state

ONE = [schema(), record({"id": 1})]


def test_lines_as_taps_really_write_them(target):
    noise = [b"\n", b"   \n", b"INFO starting\n", b"[warn] slow\n", {"type": "METRIC"}]
    last = encode([record({"id": 2}) | {"type": "record"}]).rstrip()
    stream = b"\xef\xbb\xbf" + encode([*ONE, *noise]).replace(b"\n", b"\r\n") + last

    run = target.feed(stream)

    assert (run.exit_code, run.stdout, target.ids()) == (0, "", [1, 2])
    assert "Skipped 2 lines of plain text, first at line 5" in run.stderr


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([], "the tap never started"),
        ([b"usage: tap\n"], "holds no Singer messages"),
        ([*ONE, b'{"type": "RECORD", "str'], "Line 3 looks like a message, but is cut short"),
        ([*ONE, b"{oops}\n", state({})], "Line 3 looks like a message, but is not valid JSON"),
        ([*ONE, b"log: " + encode([record({"id": 2})])], "Line 3 looks like a message, but has text before"),
        ([*ONE, {"type": "RECORD", "stream": "parts"}], 'Line 3 is a RECORD with no "record"'),
        ([*ONE, record({"id": 2}, type="UPSERT"), state({})], 'has records under the unknown type "UPSERT"'),
        ([*ONE, {"type": "DELETED", "stream": "parts", "key": {"id": 1}}], 'records under the unknown type "DELETED"'),
        ([*ONE, encode([record({"id": 2})]).decode()], "Line 3 looks like a message"),
        ([*ONE, record({}, "other")], 'Line 3 has a record of "other" before its SCHEMA'),
        ([*ONE, state({"currently_syncing": "parts"})], "The tap did not finish"),
        ([schema({"id": {"type": "nonsense"}})], "Line 1 has an invalid schema"),
    ],
)
def test_broken_input_publishes_nothing(target, messages, complaint):
    run = target.feed(messages)

    assert (run.exit_code, run.state, target.tables()) == (3, None, set())
    assert complaint in run.stderr


def test_unfinished_tap_can_be_trusted(target):
    run = target.feed([*ONE, state({"currently_syncing": "parts"})], unfinished_tap="publish")

    assert (run.state, target.ids()) == ({"currently_syncing": "parts"}, [1])


@pytest.mark.parametrize("value", [b"NaN", b"[-Infinity]", b'"\\ud800"', b'"\xff"', b'{"\\udc00": 1}'])
def test_what_json_cannot_hold_rejects_one_record(target, value):
    line = b'{"type": "RECORD", "stream": "parts", "record": {"id": 2, "v": %b}}\n' % value

    run = target.feed([schema({"id": INTEGER, "v": {}}), record({"id": 1}), line], on_invalid="quarantine")

    (rejected,) = run.rejected
    assert (target.ids(), rejected["line"], rejected["errors"][0]["field"][0]) == ([1], 3, "v")
    assert rejected["raw"] == line.decode(errors="backslashreplace").strip()


def test_control_characters_and_any_locale(target):
    text = "a\r\nb\t\"\\.\x1b\u2028,'ğ😀"
    env = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "TZ": "Pacific/Apia",
        "PGCLIENTENCODING": "LATIN1",
        "PGDATESTYLE": "German",
    }

    target.load([{"id": 1, "ğ": text}], {"id": INTEGER, "ğ": TEXT}, env=env)

    assert target.column("ğ") == [text]


def test_one_column_of_awkward_text(target):
    values = ["\\.", "", None, "x"]

    target.load([{"v": value} for value in values], {"v": TEXT}, key=[])

    assert target.column("v") == values


def test_awkward_column_names(target):
    names = ['a"b', "a'b", "a\\b", "A", "a", "%s", "{0}", "x;--", "seq", "c0", "a,b\n", "é" * 40, "é" * 41, "xmin", ""]
    fields = {name: str(number) for number, name in enumerate(names)}

    for _ in range(2):
        target.load([fields], dict.fromkeys(names, TEXT), key=['a"b', "%s"], stream={"mode": "upsert"})

    (row,) = target.rows()
    assert list(row.values()) == list(fields.values())
    assert list(row)[:11] == names[:11]


def test_awkward_stream_names_stay_apart_and_inside(target):
    names = ["../up", "/root", 'q"uote', "Case", "case", "x" * 300, "x" * 301, ".", "a b%s"]

    run = target.feed([line for name in names for line in (schema(stream=name), record({"id": 1}, name))])

    assert (run.exit_code, len(target.tables())) == (0, len(names))
    assert not list(target.folder.glob("*.csv"))


def test_two_streams_cannot_share_a_table(postgres):
    first, second = ([schema(stream=name), record({"id": 1}, name)] for name in ("a-parts", "b-parts"))

    together = postgres.feed(first + second)
    postgres.feed(first)
    later = postgres.feed(second)
    meant = postgres.feed(second, streams={"b-parts": {"table": "parts"}})

    assert (together.exit_code, later.exit_code, meant.exit_code) == (2, 2, 0)
    assert all('"a-parts"' in run.stderr and '"b-parts"' in run.stderr for run in (together, later))


def test_two_streams_cannot_share_a_file(csv):
    run = csv.feed([schema(stream="a"), schema(stream="b")], streams={"a": {"table": "b"}})

    assert run.exit_code == 2 and '"a" and "b"' in run.stderr


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_batch_records_are_checked_like_any(target, compression):
    content = encode([{"id": 1, "quantity": 2}, {"id": 2, "quantity": 0}, {"id": 3}])
    path = target.folder / "a batch"
    path.write_bytes(gzip.compress(content) if compression == "gzip" else content)
    encoding = {"format": "jsonl", "compression": compression}
    batch = {"type": "BATCH", "stream": "parts", "encoding": encoding, "manifest": [path.as_uri()]}
    after = [record({"id": 3, "quantity": 9}), record({"id": 4, "quantity": 0})]

    run = target.feed([*ONE, batch, *after], on_invalid="quarantine", stream={"mode": "upsert"})

    assert (target.column("quantity"), run.rejected_lines) == (["2", "9"], [3, 5])


@pytest.mark.parametrize(("format_", "url"), [("parquet", "file:///x"), ("jsonl", "s3://b/x"), ("jsonl", "missing")])
def test_batch_that_cannot_be_read_stops_the_run(csv, format_, url):
    run = csv.feed([*ONE, {"type": "BATCH", "stream": "parts", "encoding": {"format": format_}, "manifest": [url]}])

    assert (run.exit_code, csv.tables()) == (3, set())


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def nested(depth):
    return b'{"type":"RECORD","stream":"parts","record":{"id":1,"v":%b}}\n' % (b"[" * depth + b"]" * depth)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: [schema(), record({"id": 1, "v": "x" * (65 << 20)})], "Line 2 is over 64 MB"),
        (lambda: [schema(), nested(101)], "Line 2 is nested more than 100"),
        (lambda: [schema(), nested(1_000_000)], "Line 2 is nested more than 100"),
        (lambda: [schema({f"c{number}": TEXT for number in range(10_001)}, [])], "columns, the most that fit"),
    ],
)
def test_input_past_a_limit_is_refused(target, make, complaint):
    run = target.feed(make(), preexec_fn=capped)

    assert run.exit_code == 3 and complaint in run.stderr


def test_input_just_below_the_limits_loads(target):
    wide = {f"c{number}": number for number in range(600)}
    messages = [schema({"id": INTEGER, "v": {}}), nested(100), record({"id": 2, "v": "x" * (20 << 20)})]

    run = target.feed([*messages, schema(dict.fromkeys(wide, INTEGER), [], "wide"), record(wide, "wide")])

    assert run.exit_code == 0, run.stderr
    assert [len(text) for text in target.column("v")] == [200, (20 << 20) + 2]
    assert target.rows("wide") == [{name: str(value) for name, value in wide.items()}]


def test_many_interleaved_streams_with_a_state_after_every_record(target):
    names = [f"s{number}" for number in range(40)]
    turns = (line for turn in range(50) for name in names for line in (record({"id": turn}, name), state({"n": turn})))

    run = target.feed([*(schema(stream=name) for name in names), *turns])

    assert (run.state, len(target.tables()), target.ids("s39")) == ({"n": 49}, 40, list(range(50)))


def test_reject_limit(target):
    records = [{"id": number, "quantity": number % 2} for number in range(5000)]

    at_limit = target.run(records, on_invalid="quarantine")
    above = target.run(records[:-1], on_invalid="quarantine")

    assert (at_limit.exit_code, above.exit_code) == (0, 1)
    assert at_limit.rejected_lines == above.rejected_lines == list(range(3, 5003, 2))
    assert "max_rejected_percent" in above.stderr


def test_rejected_file_is_a_singer_stream(csv):
    run = csv.feed(finished(*ONE, record({"id": 2, "quantity": 0})))

    again = csv.feed((csv.folder / run.result["rejected_path"]).read_bytes().replace(b": 0", b": 1"))

    assert (again.exit_code, csv.ids()) == (0, [2])


def test_record_with_nan_has_its_other_faults_too(csv):
    run = csv.feed([schema(), b'{"type":"RECORD","stream":"parts","record":{"v":NaN,"quantity":0}}\n'])

    assert [error["field"] for error in run.rejected[0]["errors"]] == ["v", "quantity", "id"]


def test_batch_line_must_be_one_value(csv):
    (csv.folder / "batch").write_text('{"id":2},"record":{"id":3}\n')

    run = csv.feed([*ONE, {"type": "BATCH", "stream": "parts", "encoding": {"format": "jsonl"}, "manifest": ["batch"]}])

    assert run.exit_code == 3 and "Line 1 of batch" in run.stderr


def test_digit_of_another_script_is_no_part_of_a_number(csv):
    run = csv.feed([schema(), encode([record({"id": 12})]).replace(b"12", "1٢".encode())])

    assert (run.exit_code, csv.tables()) == (3, set()) and "is not valid JSON" in run.stderr
