"""Settings for many streams at once: patterns, `set`, `drop`, and a stream's own way with rejects."""

import sys
from hashlib import md5

import pytest
from harness import INTEGER, TEXT, finished, record, rule, schema

PERSON = {"id": INTEGER, "email": TEXT, "ssn": TEXT, "name": TEXT}
ANN = {"id": 1, "email": "ann@example.com", "ssn": "078-05-1120", "name": "ann"}
HASHED = md5(b"ann@example.com").hexdigest()
PRIVATE = {"*": {"set": {"email": "md5(email)"}, "drop": ["ssn"]}}
QUARANTINE = {"on_invalid": "quarantine", "max_rejected_percent": 100}


def send(**streams):
    """Each stream is its properties, and then its records."""
    return finished(
        *(
            message
            for name, (properties, *records) in streams.items()
            for message in [schema(properties, stream=name), *(record(one, name) for one in records)]
        )
    )


def test_pattern_hashes_and_drops_wherever_the_column_is(target):
    run = target.feed(send(people=(PERSON, ANN), parts=({"id": INTEGER}, {"id": 7})), streams=PRIVATE)

    assert (run.exit_code, run.result["warnings"]) == (0, [])
    assert [list(row.items()) for row in target.rows("people")] == [[("id", "1"), ("email", HASHED), ("name", "ann")]]
    assert target.rows() == [{"id": "7"}]


def test_own_entry_wins_key_by_key_and_set_is_merged(target):
    streams = PRIVATE | {"peo*": {"drop": ["name"]}, "people": {"set": {"ssn": "right(ssn, 4)", "loud": "upper(name)"}}}

    target.feed(send(people=(PERSON, ANN)), streams=streams)

    assert target.rows("people") == [{"id": "1", "email": HASHED, "ssn": "1120", "loud": "ANN"}]


def test_pattern_adds_nothing_to_a_select_but_still_hides(csv):
    streams = {"*": {"set": {"email": "md5(email)", "n": "length(name)"}, "drop": ["ssn"]}}

    csv.feed(
        send(people=(PERSON, ANN)), streams=streams | {"people": {"select": dict.fromkeys(["id", "email", "ssn"])}}
    )

    assert csv.rows("people") == [{"id": "1", "email": HASHED}]


def test_pattern_follows_a_rename_and_keeps_a_field_whole(csv):
    select = {"id": "id", "mail": "email", "social": "ssn"}
    nested = {"id": INTEGER, "email": {"type": "object", "properties": {"address": TEXT}}}
    messages = send(people=(PERSON, ANN), parts=(nested, {"id": 1, "email": {"address": ANN["email"]}}))

    csv.feed(messages, streams=PRIVATE | {"people": {"select": select}}, flatten_depth=1)

    assert csv.rows("people") == [{"id": "1", "mail": HASHED}] and len(csv.rows()[0]["email"]) == len(HASHED)


def test_pattern_that_fits_two_columns_is_refused(csv):
    assert csv.feed(send(people=({"id": INTEGER, "Email": TEXT, "EMAIL": TEXT},)), streams=PRIVATE).exit_code == 2


def test_pattern_fits_a_tables_name_in_any_case(csv):
    csv.feed(send(**{"shop-People": (PERSON, ANN)}), streams={"peo*": {"drop": ["SSN", "email"]}})

    assert csv.rows("shop-People") == [{"id": "1", "name": "ann"}]


@pytest.mark.parametrize("declared", [PERSON, {"id": INTEGER}])
def test_hidden_field_reaches_nothing_but_the_rejected_file(postgres, declared):
    records = [ANN | {"more": "kept"}, ANN | {"id": "bad"}]

    run = postgres.feed(send(parts=(declared, *records)), streams=PRIVATE, on_invalid="quarantine")

    published = [postgres.rows(), postgres.rows("_validated_rejected"), run.result, run.stderr]
    assert "kept" in str(postgres.rows()) and run.rejected[0]["record"]["ssn"] == ANN["ssn"]
    assert ANN["ssn"] not in str(published) and ANN["email"] not in str(published)


def test_hidden_field_is_not_forwarded(csv):
    csv.settings = {"forward_to": [sys.executable, "-c", "import sys; open('got', 'w').write(sys.stdin.read())"]}

    csv.feed(send(parts=({"id": INTEGER}, ANN)), streams=PRIVATE)

    assert '"_extra":{"name":"ann"}' in (csv.folder / "got").read_text()


def test_another_target_gets_json_that_came_as_text_and_no_stream_without_columns(csv):
    csv.settings = {"forward_to": [sys.executable, "-c", "import sys; open('got', 'w').write(sys.stdin.read())"]}
    parts = [schema({"id": INTEGER, "tags": {"type": "array"}}), record({"id": 1, "tags": "[1]"})]

    run = csv.feed(finished(*parts, schema({}, (), "empty", **{"x-guessed": {}})))

    assert run.exit_code == 0 and '{"id":1,"tags":[1]}' in (csv.folder / "got").read_text()


def test_drop_takes_all_columns_of_a_flattened_field(csv):
    home = {"type": "object", "properties": {"city": TEXT}}

    csv.load(
        [{"id": 1, "home": {"city": "Ghent"}}],
        {"id": INTEGER, "home": home},
        flatten_depth=1,
        stream={"drop": ["home"]},
    )

    assert csv.rows() == [{"id": "1"}]


@pytest.mark.parametrize(
    ("streams", "exit_code", "said"),
    [
        ({"people": {"drop": ["snn"]}}, 2, 'Did you mean "ssn"?'),
        ({"*": {"drop": ["snn"]}}, 0, 'names the column "snn", which is in no stream'),
        ({"*": {"drop": ["ssn"]}, "people": {"drop": ["name"]}}, 0, '"people" publishes "ssn"'),
        ({"*": {"drop": ["id"]}}, 2, 'which "drop" leaves out'),
        ({"*": {"set": {"email": "md5(email || salt)"}}}, 2, 'there is no column "salt"'),
        ({"order*": {"drop": ["ssn"]}}, 2, "never arrived"),
    ],
)
def test_mistake_in_set_or_drop_is_named(csv, streams, exit_code, said):
    run = csv.feed(send(people=(PERSON, ANN)), streams=streams)

    assert run.exit_code == exit_code and said in run.stderr


@pytest.mark.parametrize(
    ("own", "exit_code"),
    [({"on_invalid": "quarantine"}, 0), ({"on_invalid": "quarantine", "max_rejected_percent": 0}, 1), ({}, 1)],
)
def test_stream_has_its_own_way_with_rejects(csv, own, exit_code):
    streams = {"*": {"expectations": [rule("column_values_to_be_between", column="id", min_value=1)]}, "parts": own}
    ids = {"id": INTEGER}

    run = csv.feed(send(parts=(ids, {"id": 0}, {"id": 1}), others=(ids, {"id": 1})), streams=streams)

    assert run.exit_code == exit_code
    assert csv.feed(send(parts=(ids,), others=(ids, {"id": 0}, {"id": 1})), streams=streams).exit_code == 1


def test_malformed_row_is_rejected_also_under_types_only(csv):
    run = csv.load([{"id": 1}, {"_malformed": "3 cells"}], key=(), tap_schema="types_only", **QUARANTINE)

    assert (run.counts, csv.ids()) == ({"loaded": 1, "rejected": 1}, [1])


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ({"select": {"id": "id", "contact": "lower(EMAIL)"}}, '"set": {"email": null}'),
        ({"select": {"id": "id", "mail": "email", "contact": "lower(mail)"}}, '"set": {"email": null}'),
        ({"select": {"id": "id", "social": "trim(ssn)"}}, '"set": {"ssn": null}'),
        ({"set": {"contact": "email"}}, '"set": {"email": null}'),
        ({"select": {"id": "id", "email": "trim(email)"}}, 'discard what "select" gives for "email"'),
    ],
)
def test_column_that_would_get_round_a_pattern_is_refused(csv, own, said):
    run = csv.feed(send(people=(PERSON, ANN)), streams=PRIVATE | {"people": own})

    assert (run.exit_code, csv.rows("people")) == (2, []) and said in run.stderr


def test_null_under_set_lifts_a_pattern_and_adds_nothing_to_a_select(csv):
    select = {"id": "id", "contact": "md5(lower(email))", "last": "right(ssn, 4)"}
    own = {"select": select, "set": {"email": None, "ssn": None}}

    run = csv.feed(send(people=(PERSON, ANN)), streams=PRIVATE | {"people": own})

    assert (csv.rows("people"), run.result["warnings"]) == ([{"id": "1", "contact": HASHED, "last": "1120"}], [])


def test_undeclared_part_of_a_flattened_field_can_be_dropped(csv):
    properties = {"id": INTEGER, "user": {"type": "object", "properties": {"name": TEXT}}}

    csv.load([{"id": 1, "user": ANN}], properties, flatten_depth=1, streams={"*": {"drop": ["user__ssn", "user__id"]}})

    assert csv.column("_extra") == ['{"user":{"email":"ann@example.com"}}']


@pytest.mark.parametrize("expression", ["name::int", "regexp_matches('a', name)"])
def test_failed_expression_does_not_quote_its_value(csv, expression):
    run = csv.run(
        [ANN | {"name": "(SECRET street\nTown"}], PERSON, show_values=False, stream={"set": {"n": expression}}
    )

    assert run.counts == {"rejected": 1} and "SECRET" not in f"{run.stderr}{run.result}"
