"""A type that was only guessed changes no verdict, no stored type and no key."""

import json

import pytest
from harness import DATE, INTEGER, TEXT, command, recorded, rule

LENIENT = {"on_invalid": "quarantine", "max_rejected_percent": 100}
UPSERT = {"mode": "upsert", "key_properties": ["id"]}


def load(target, text, tap=None, **stream):
    (target.folder / "parts.csv").write_text(text)
    (target.folder / "tap.json").write_text(json.dumps({"path": "parts.csv"} | (tap or {})))
    run = target.feed(
        command(target.folder, "tap-file", "-c", "tap.json").stdout.encode(), stream=UPSERT | stream, **LENIENT
    )
    assert run.exit_code == 0, run.stderr
    return run


def types(target):
    if target.name == "postgres":
        return target.types()
    return json.loads((target.lake / ".validated/ledger.json").read_text())["files"]["parts.csv"]["columns"]


def test_cell_that_does_not_fit_the_stored_column_rejects_its_row(target):
    load(target, "id;price;zip;day;ok\n1;9,5;2200;13.01.2031;true\n")
    before = types(target)
    rows = [
        "2;1.099,5;2300;14.01.2031;N",
        "3;n/a;2300;14.01.2031;Y",
        "4;1;0101;14.01.2031;Y",
        "5;1;2300;soon;Y",
        "6;1;2300;14.01.2031;maybe",
        "7;-1;2300;14.01.2031;Y",
    ]
    positive = rule("column_values_to_be_between", column="price", min_value=0)

    run = load(target, "\n".join(["id;price;zip;day;ok", *rows]), expectations=[positive])

    assert (types(target), target.ids()) == (before, [1, 2])
    assert list(target.rows()[-1].values()) == ["2", "1099.5", "2300", "2031-01-14", "false"]
    assert [message["errors"][0]["field"] for message in run.rejected] == ["price", "zip", "day", "ok", "price"]


def test_header_in_another_letter_case_feeds_the_stored_columns(target):
    load(target, "id,price\n1,10\n")

    for _ in range(2):
        load(target, "ID,Price\n1,11\n2,n/a\n", key_properties=["ID"])

    assert target.rows() == [{"id": "1", "price": "11"}]


def test_stored_column_still_widens_within_its_family(postgres):
    load(postgres, "id,n,at\n1,1,2031-01-01\n")

    load(postgres, "id,n,at\n2,1.5,2031-01-02 10:00:00\n3,n/a,n/a\n")

    assert postgres.types() == {"id": "bigint", "n": "numeric", "at": "timestamp with time zone"}


def test_declared_type_widens_the_stored_column(postgres):
    load(postgres, "id,n\n1,1\n")

    load(postgres, "id,n\n2,n/a\n", tap={"schema": {"properties": {"n": TEXT}}})

    assert postgres.column("n") == ["1", "n/a"]


def test_renamed_and_calculated_outputs_keep_their_stored_types(postgres):
    stream = {"select": {"id": "id", "cost": "price", "until": "coalesce(day, '9999-12-31')"}, "where": "price > 0"}
    load(postgres, "id,price,day\n1,5,2031-01-01\n2,5,2031-01-01\n3,5,2031-01-01\n", **stream)

    run = load(postgres, "id,price,day\n1,6,\n2,n/a,\n3,6,never\n", mode="replace", **stream)

    assert postgres.types() == {"id": "bigint", "cost": "bigint", "until": "date"}
    assert (run.counts, postgres.column("cost")) == ({"loaded": 1, "rejected": 2}, ["6", "5", "5"])


def test_keys_that_are_one_number_stay_apart(target):
    for _ in range(2):
        load(target, "id,title\n1.1,Scope\n1.2,Terms\n1.10,Notices\n")

    assert sorted(row["id"] for row in target.rows()) == ["1.1", "1.10", "1.2"]


def test_key_that_is_the_number_of_a_stored_one_is_rejected(target):
    load(target, "id,title\n1.1,Scope\n1.2,Terms\n")

    run = load(target, "id,title\n1.1,Aim\n1.10,Notices\n1.20,Law\n1.3,Fees\n1.30,Rest\n")

    assert sorted(row["title"] for row in target.rows()) == ["Aim", "Terms"]
    assert run.counts == {"loaded": 1, "rejected": 4} and "spelled differently" in run.stderr


@pytest.mark.parametrize(("other", "exit_code"), [('"1,000"', 3), ('"2,000"', 0), ("1000", 0)])
def test_keys_that_the_tap_made_one_stop_the_run(csv, other, exit_code):
    sent = command(csv.folder, "tap-file", stdin=f'id,title\n1000,a\n{other},b\n"3,000",c\n'.encode())

    assert csv.feed(sent.stdout.encode(), streams={"stdin": UPSERT}).exit_code == exit_code


def test_banned_code_is_found_in_a_column_that_looks_like_numbers(csv):
    load(
        csv,
        "id,zip\n1,2200\n2,2300\n",
        expectations=[rule("column_values_to_not_be_in_set", column="zip", value_set=["2200"])],
    )

    assert csv.ids() == [2]


def test_stray_cell_lets_no_banned_value_through(csv):
    banned = {"code": 999, "ok": False}
    rules = [rule("column_values_to_not_be_in_set", column=name, value_set=[value]) for name, value in banned.items()]

    load(csv, "id,code,ok\n1,n/a,unknown\n2,999.0,true\n3,100,False\n4,100,true\n", expectations=rules)

    assert csv.ids() == [1, 4]


def outcomes(verdicts):
    return [verdict["result"].get("unexpected_count", "cannot run") for verdict in verdicts]


def test_check_sees_each_cell_as_it_is_written(tmp_path):
    (tmp_path / "t.csv").write_text('day,cost,ok\n14/01/2031,"1,099.50",TRUE\n23/02/2031,2.00,FALSE\n')
    unexpected = [
        (rule("column_values_to_match_strftime_format", column="day", strftime_format="%d/%m/%Y"), 0),
        (rule("column_values_to_match_strftime_format", column="day", strftime_format="%Y-%m-%d"), 2),
        (rule("column_values_to_match_regex", column="cost", regex=r"^[\d.]+$"), 1),
        (rule("column_values_to_match_like_pattern", column="ok", like_pattern="TR%"), 1),
        (rule("column_value_lengths_to_equal", column="cost", value=8), 1),
        (rule("column_values_to_be_in_set", column="day", value_set=["14/01/2031", "15/01/2031"]), 1),
        (rule("column_values_to_be_null", column="ok", row_condition="day.str.startswith('14/')"), 1),
        (rule("column_values_to_be_null", column="day", row_condition="ok == 'TRUE'"), 1),
        (rule("column_values_to_be_between", column="day", min_value="2031-02-01"), 1),
        (rule("column_values_to_be_between", column="cost", min_value=1000), 1),
        (rule("column_values_to_not_be_in_set", column="ok", value_set=["N"]), "cannot run"),
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": [entry for entry, _ in unexpected]}))

    run = recorded(tmp_path, "validated", "check", "t.csv", "--suite", "suite.json")

    assert outcomes(run.verdicts) == [count for _, count in unexpected]
    assert run.verdicts[1]["result"]["partial_unexpected_list"] == ["14/01/2031", "23/02/2031"]


def test_rule_that_a_column_of_text_would_mislead_cannot_run(tmp_path):
    (tmp_path / "t.csv").write_text("price,cost,consent,fee\nn/a,n/a,Y,1\n9,100,N, \n100,20,Y,3\n")
    unexpected = [
        (rule("column_pair_values_a_to_be_greater_than_b", column_A="price", column_B="cost"), "cannot run"),
        (rule("column_values_to_be_increasing", column="price"), "cannot run"),
        (rule("column_values_to_not_be_in_set", column="consent", value_set=[False]), "cannot run"),
        (rule("column_values_to_be_in_set", column="consent", value_set=["Y", True]), 1),
        (rule("column_values_to_be_null", column="cost", row_condition="price == 9"), 1),
        (rule("column_values_to_match_regex", column="fee", regex="^[0-9]+$"), 1),
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": [entry for entry, _ in unexpected]}))

    run = recorded(tmp_path, "validated", "check", "t.csv", "--suite", "suite.json")

    assert outcomes(run.verdicts) == [count for _, count in unexpected]


@pytest.mark.parametrize(
    ("column", "value", "other"), [("ok", "false", "N"), ("day", "2031-01-14T00:00:00Z", "14/01/2031")]
)
def test_text_that_is_no_boolean_or_date_cannot_be_compared_with_one(csv, column, value, other):
    rules = [
        entry
        for text in (value, other)
        for entry in (
            rule("column_values_to_not_be_in_set", column=column, value_set=[text]),
            rule("column_values_to_be_null", column="id", row_condition=f"{column} == '{text}'"),
        )
    ]
    properties = {"id": INTEGER, "ok": {"type": "boolean"}, "day": DATE}

    run = csv.run([{"id": 1, "ok": False, "day": "2031-01-14"}], properties, stream={"expectations": rules})

    assert outcomes(run.verdicts) == [1, 1, "cannot run", "cannot run"] and f'"{other}" is not one' in run.stderr
