"""Taps whose own schemas are wrong."""

import json
from decimal import Decimal

import pytest
from harness import INTEGER, TEXT, TIME

from validated.schema import lenient

OBJECT = {"type": ["null", "object"]}
PRICE = {"type": ["null", "number"], "multipleOf": Decimal("0.01"), "maximum": 100}
NUMBERS = {"type": ["array", "null"], "items": {"type": "integer"}}


def run(target, rule, *values, **settings):
    return target.run(
        [{"id": id_, "v": value} for id_, value in enumerate(values)], {"id": INTEGER, "v": rule}, **settings
    )


def test_time_with_one_digit(target):
    run(target, TIME, "9:30:00", "0:00:01.5", "19:30:00")

    assert target.column("v") == ["09:30:00", "00:00:01.5", "19:30:00"]


def test_json_as_text_is_read_where_only_an_object_will_do(target):
    texts = ['{"a": 1.10}', "[1]", "{oops", '{"a": NaN}', '"text"']

    done = run(target, OBJECT, *texts, on_invalid="quarantine", max_rejected_percent=100)

    assert [value.replace(" ", "") for value in target.column("v")] == ['{"a":1.10}']
    assert done.counts == {"loaded": 1, "rejected": 4} and "Read JSON out of text in 1 record" in done.stderr


@pytest.mark.parametrize(
    "nonsense",
    [{"maxLength": -1}, {"required": True}, {"multipleOf": 0}, {"pattern": "(a"}, {"minimum": "x"}, {"enum": 5}],
)
def test_keyword_that_makes_no_sense_is_ignored_and_the_others_hold(csv, nonsense):
    done = run(csv, TEXT | {"minLength": 1} | nonsense, "a", "", on_invalid="quarantine")

    assert done.counts == {"loaded": 1, "rejected": 1} and f'Ignored "{next(iter(nonsense))}"' in done.stderr


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^\_\@\'\é$", "_@'é", "_@"),
        (r"^{\d+}$", "{12}", "12"),
        (r"^a[^]b$", "a\nb", "ab"),
        (r"^[[a]+$", "[a", "b"),
        (r"^a{,2}]$", "a{,2}]", "b"),
    ],
)
def test_pattern_has_the_meaning_that_javascript_gives_it(pattern, good, bad):
    check, ignored = lenient.checked({"pattern": pattern})

    assert ([place for place, _ in check.faults(json.dumps([good, bad]).encode())], ignored) == ([1], [])


@pytest.mark.parametrize("draft", ["draft-04", "draft-07"])
def test_uuid_is_checked_under_every_draft(draft):
    check, _ = lenient.checked({"$schema": f"http://json-schema.org/{draft}/schema#", "format": "uuid"})

    assert [place for place, _ in check.faults(b'["2eb8aa08-aa98-11ea-b4aa-73b441d16380", "2eb8"]')] == [1]


@pytest.mark.parametrize(
    ("rule", "values"),
    [
        (PRICE, [Decimal("19.010000000000001563")]),
        (NUMBERS, [[1, None], [[1], [2]]]),
        (OBJECT, [[1, 2], "[3]"]),
        ({"type": "integer"}, [None, "n/a"]),
        (TEXT | {"format": "date"}, ["0000-00-00"]),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, ["x"]),
    ],
)
def test_advice_gives_lines_that_load_the_records(csv, rule, values):
    advice = run(csv, rule, *values).result["advice"]

    pasted = json.loads("{" + advice.partition("add to the config: ")[2] + "}")

    assert "Correct the data" not in advice and run(csv, rule, *values, **pasted).counts == {"loaded": len(values)}


def test_override_keeps_the_other_constraints_and_is_not_offered_for_the_users_own_schema(csv):
    advice = run(csv, PRICE, Decimal("1.001")).result["advice"]
    (csv.folder / "own.json").write_text('{"properties": {"v": {"maximum": 1}}}')

    assert '"maximum": 100' in advice and "multipleOf" not in advice
    assert "override" not in run(csv, PRICE, Decimal("1.001"), stream={"schema": "own.json"}).stderr


@pytest.mark.parametrize(
    "settings", [{"tap_schema": "types_only"}, {"validate_records": False}, {"stream": {"tap_schema": "types_only"}}]
)
def test_types_only_drops_constraints_but_not_types(target, settings):
    properties = {"id": INTEGER, "price": PRICE, "tags": NUMBERS, "name": {"type": "string", "maxLength": 1}}
    records = [{"id": 1, "price": Decimal("190.011"), "tags": [[None]], "name": None}, {"id": 2, "price": "free"}]

    done = target.run(records, properties, on_invalid="quarantine", **settings)

    assert (done.counts, target.column("price")) == ({"loaded": 1, "rejected": 1}, ["190.011"])


def test_rounding_gives_back_a_price_that_came_as_a_whole_double(target):
    run(
        target,
        PRICE,
        Decimal.from_float(19.01),
        tap_schema="types_only",
        stream={"set": {"v": "cast(v::text as decimal(10, 2))"}},
    )

    assert target.column("v") == ["19.01"]


def test_repeated_type_and_null_schema_have_one_meaning(postgres):
    postgres.load([{"id": 1, "v": "a", "w": 1}], {"id": INTEGER, "v": {"type": ["null", "string", "null"]}, "w": None})

    assert postgres.types() == {"id": "bigint", "v": "text", "w": "jsonb"}


def test_column_limit_is_for_what_is_published(postgres):
    properties = {"id": INTEGER} | {f"c{number}": INTEGER for number in range(1700)}

    postgres.load([{"id": 1, "c7": 7}], properties, stream={"select": {"id": "id", "c": "c7"}})

    assert postgres.rows() == [{"id": "1", "c": "7"}]
