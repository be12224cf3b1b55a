"""What schemas accept, the columns that they give, and how those change."""

import json
from decimal import Decimal

import pytest
from harness import DATE, DATE_TIME, INTEGER, NUMBER, PARTS, TEXT, TIME, loads, record, reference, schema

from validated.base import exact_json
from validated.schema.check import InvalidSchema, SchemaCheck

LENIENT = {"on_invalid": "quarantine", "max_rejected_percent": 100}
UPSERT = {"mode": "upsert"}
DRAFTS = {
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


@pytest.mark.parametrize("draft", DRAFTS)
def test_official_suite(draft):
    tried, wrong = 0, []
    for path in sorted(reference("cases", "json-schema", draft).glob("*.json")):
        for group in exact_json.loads(path.read_bytes()):
            written = group["schema"]
            remote = b"localhost:1234" in exact_json.dumps(written)
            try:
                check = SchemaCheck({"$schema": DRAFTS[draft]} | written if isinstance(written, dict) else written)
            except InvalidSchema:
                assert remote, (path.name, group["description"])
                continue
            for case in group["tests"]:
                if "only an annotation" in case["description"] or (remote and path.stem == "vocabulary"):
                    continue  # we check formats in every draft, and fetch no metaschema
                tried += 1
                if (not check.faults(exact_json.dumps([case["data"]]))) != case["valid"]:
                    wrong.append((path.name, group["description"], case["description"]))
    assert tried > 500 and wrong == []


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (DATE, ["2032-02-29", "2000-02-29"], ["2031-02-29", "1900-02-29", "0000-01-01", "2031-1-1", "2031-01-01\n"]),
        (
            DATE_TIME,
            ["2031-01-01", "2031-01-01 10:00:00", "2031-01-01T10:00:00+0000", "2031-01-01t10:00:00.5z"],
            ["2031-04-31T10:00:00Z", "2031-01-01T24:00:00Z", "", "yesterday"],
        ),
        (TIME, ["09:30:00", "09:30:00.25+02:00"], ["25:00:00", "9:30"]),
        (TEXT | {"format": "singer.decimal"}, ["1.50", "-1E+3", "NaN"], ["1,5", ""]),
        (DATE | {"pattern": "^2"}, ["2031-01-01"], ["1931-01-01", "2031-13-01"]),
        ({"items": {"properties": {"on": DATE}}}, [[{"on": "2031-01-01"}]], [[{"on": "2031-02-30"}]]),
        (NUMBER | {"multipleOf": Decimal("1e-38")}, [Decimal("1e-38"), 10**30], [Decimal("1e-39")]),
        (TEXT | {"format": "email"}, ["a@shop.example"], ["a"]),
        (INTEGER | {"enum": [1]}, [1, Decimal("1.0")], [Decimal("9" * 5000), True]),
    ],
)
def test_values_that_a_schema_takes(target, rule, good, bad):
    records = [{"id": number, "v": value} for number, value in enumerate(good + bad)]

    run = target.load(records, {"id": INTEGER, "v": rule}, **LENIENT)

    assert (target.ids(), len(run.rejected)) == (list(range(len(good))), len(bad))


def test_column_types(postgres):
    columns = {
        "id": (INTEGER, "bigint"),
        "text": (TEXT, "text"),
        "decimal": (TEXT | {"format": "singer.decimal"}, "numeric"),
        "flag": ({"type": "boolean"}, "boolean"),
        "day": ({"$ref": "#/definitions/day"}, "date"),
        "at": ({"anyOf": [DATE_TIME, {"type": "null"}]}, "timestamp with time zone"),
        "time": (TIME, "time without time zone"),
        "list": ({"type": "array"}, "jsonb"),
        "any": ({}, "jsonb"),
        "numbers": ({"type": ["integer", "number"]}, "numeric"),
        "scalars": ({"type": ["integer", "string"]}, "text"),
    }
    properties = {name: rule for name, (rule, _) in columns.items()}

    postgres.feed([schema(properties, definitions={"day": DATE}), record({"id": 1})])

    assert postgres.types() == {name: type_ for name, (_, type_) in columns.items()}


def test_configured_schema_applies_too(target):
    (target.folder / "strict.json").write_text(json.dumps({"required": ["quantity"]}))

    run = target.load([{"id": 1, "quantity": 1}, {"id": 2}], stream={"schema": "strict.json"}, **LENIENT)

    assert run.rejected[0]["errors"] == [
        {"rule": "required", "field": "quantity", "message": "a required field is missing"}
    ]


def test_reference_to_a_file_is_not_followed(csv):
    (csv.folder / "other.json").write_text("{}")

    run = csv.run([{"id": 1}], {"id": {"$ref": (csv.folder / "other.json").as_uri()}})

    assert run.exit_code == 3 and "invalid schema" in run.stderr


@pytest.mark.parametrize(
    ("choice", "ids", "extras"), [("keep", [1, 2], [None, {"x": [1]}]), ("drop", [1, 2], None), ("reject", [1], None)]
)
def test_undeclared_fields(target, choice, ids, extras):
    target.load([{"id": 1}, {"id": 2, "x": [1]}], undeclared_fields=choice, **LENIENT)

    stored = [text and loads(text) for text in target.column("_extra")] if "_extra" in target.rows()[0] else None
    assert (target.ids(), stored) == (ids, extras)


def test_record_that_is_no_object_is_rejected(target):
    run = target.load([{"id": 1}, [1], None, "x"], **LENIENT)

    assert (target.ids(), run.rejected_lines) == ([1], [4, 5, 6])


def test_flattening(target):
    size = {"type": ["object", "null"], "properties": {"w": INTEGER, "box": {"type": "object", "properties": PARTS}}}
    records = [{"id": 1, "size": {"w": 4, "box": {"id": 9}, "odd": 1}}, {"id": 2, "size": None}]

    target.load(records, {"id": INTEGER, "size": size}, flatten_depth=1)

    first, second = ({name: text and loads(text) for name, text in row.items()} for row in target.rows())
    assert first == {"id": 1, "size__w": 4, "size__box": {"id": 9}, "_extra": {"size": {"odd": 1}}}
    assert second == {"id": 2, "size__w": None, "size__box": None, "_extra": None}


@pytest.mark.parametrize("within_a_run", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "stored"),
    [
        ((INTEGER, 7), (NUMBER, Decimal("0.5")), ["7", "0.5"]),
        ((NUMBER, Decimal("0.5")), (INTEGER, 7), ["0.5", "7"]),
        ((INTEGER, 7), (INTEGER, 10**20), ["7", str(10**20)]),
        ((INTEGER, 7), (TEXT, "007"), ["7", "007"]),
        ((DATE, "2031-01-01"), (TEXT, "soon"), ["2031-01-01", "soon"]),
        ((TEXT, "7"), ({"type": "array"}, [7]), ['"7"', "[7]"]),
    ],
)
def test_types_widen_without_loss(target, within_a_run, old, new, stored):
    first, second = (
        [schema({"id": INTEGER, "v": rule}), record({"id": number, "v": value})]
        for number, (rule, value) in enumerate([old, new])
    )

    for messages in [first + second] if within_a_run else [first, second]:
        assert target.feed(messages, stream=UPSERT).exit_code == 0

    assert target.column("v") == stored


def test_columns_come_and_go(target):
    target.load([{"id": 1, "a": "x"}], {"id": INTEGER, "a": TEXT}, stream=UPSERT)

    target.load([{"id": 2, "b": "y"}], {"id": INTEGER, "b": TEXT}, stream=UPSERT)

    assert target.rows() == [{"id": "1", "a": "x", "b": None}, {"id": "2", "a": None, "b": "y"}]


def test_newer_record_wins_across_a_schema_change(target):
    wider = schema(PARTS | {"quantity": NUMBER})
    messages = [schema(), record({"id": 1, "quantity": 1}), wider, record({"id": 1, "quantity": 2})]

    target.feed([*messages, schema(), schema(), record({"id": 1, "quantity": 3})], stream=UPSERT)

    assert target.column("quantity") == ["3"]


def test_changed_key_is_refused_between_runs(target):
    target.load([{"id": 1, "quantity": 1}], stream=UPSERT)

    run = target.run([{"id": 2, "quantity": 1}], key=["quantity"], stream=UPSERT)

    assert (run.exit_code, target.ids()) == (3, [1])
    assert '["id"]' in run.stderr and '["quantity"]' in run.stderr


def test_every_value_that_breaks_a_backtracking_pattern_is_rejected(csv):
    slow = "Twenty words or so are enough to keep this pattern busy for ever and a day!"
    properties = {"id": {"minimum": 1}, "v": {"pattern": r"^(\w+\s?)*(?<!\s)$"}}
    records = [{"id": 1, "v": "fine"}, {"id": 2, "v": slow}, {"id": 0, "v": "fine"}, {"id": 4, "v": slow}]

    run = csv.load(records, properties, on_invalid="quarantine", max_rejected_percent=100)

    assert (csv.ids(), run.rejected_lines) == ([1], [4, 5, 6]) and "takes too long to match" in run.stderr
