"""A field that the table would not get as it arrived stays out of the warehouse and the pages."""

import pytest
from harness import INTEGER, NUMBER, TEXT, command, encode, loads, pipeline, record, rule, schema

SECRET = "4711-private"
LENIENT = {"on_invalid": "quarantine", "max_rejected_percent": 100}
PROPERTIES = {
    "id": INTEGER,
    "n": NUMBER | {"minimum": 0},
    "ssn": TEXT | {"maxLength": 12},
    "pin": TEXT,
    "notes": {"additionalProperties": INTEGER},
}
STREAM = {
    "select": {"id": "id", "amount": "n", "ssn": "md5(ssn)", "code": "cast(pin as integer) % 10"},
    "expectations": [rule("column_values_to_be_between", column="amount", max_value=9)],
}
REJECTED = [
    record({"id": 2, "n": -1, "ssn": SECRET, "undeclared": SECRET}),
    record({"id": 3, "ssn": f"{SECRET} is too long"}),
    record({"id": 4, "n": 10, "ssn": SECRET}),
    record({"id": 5, "pin": SECRET}),
    record({"id": 6, "notes": {SECRET: SECRET}}),
    record([SECRET]),
    encode([record({"id": 8, "n": 1, "ssn": SECRET})]).replace(b'"n": 1', b'"n": NaN'),
]


def holders(folder):
    return [path for path in folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_only_the_rejected_file_holds_what_select_drops_or_hashes(postgres):
    run = postgres.feed([schema(PROPERTIES), record({"id": 1}), *REJECTED], stream=STREAM, **LENIENT)

    stored = postgres.sql("select message, errors::text from _validated_rejected order by line")
    assert len(stored) == len(REJECTED) and SECRET not in str(stored) + run.stderr
    assert loads(stored[0][0])["record"] == {"id": 2, "n": -1} and "-1 is below the minimum" in stored[0][1]
    assert "10 breaks the rule" in stored[2][1]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders(postgres.folder)] == [
        ("rejected.singer", 0o600)
    ]
    assert all(SECRET in str(message) for message in run.rejected)


def test_malformed_row_is_explained_without_its_text(csv):
    sent = command(csv.folder, "tap-file", stdin=f"id,ssn\n1,a\n2,b\n3,{SECRET},x\n".encode())

    run = csv.feed(sent.stdout.encode(), streams={"stdin": {"select": {"id": "id"}}})

    assert "3 cells, not 2" in run.stderr and SECRET not in run.stderr


def test_undeclared_field_that_is_dropped_is_private(postgres):
    postgres.load([{"id": 1, "quantity": 0, "undeclared": SECRET}], undeclared_fields="drop", **LENIENT)

    ((message,),) = postgres.sql("select message from _validated_rejected")
    assert loads(message)["record"] == {"id": 1, "quantity": 0}


@pytest.mark.parametrize(("select", "files_left"), [(None, 0), ({"id": "id"}, 1)])
def test_rejected_file_that_holds_more_than_the_warehouse_is_not_pruned(postgres, select, files_left):
    for quantity in (0, 1):
        postgres.load([{"id": 1, "quantity": quantity}], stream={"select": select}, keep_runs=1, **LENIENT)

    assert len(list(postgres.folder.glob("runs/*/rejected.singer"))) == files_left


def test_rejected_rows_of_a_source_are_for_their_owner_only(tmp_path):
    (tmp_path / "raw.csv").write_text("id,n\n1,2\n3,4\n5\n")
    steps = {"look": {"check": "raw", "suite": [rule("table_row_count_to_equal", value=2)]}}

    pipeline(tmp_path, steps, sources={"raw": "raw.csv"}, **LENIENT)

    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("rejects/*/raw.jsonl")] == [0o600]
