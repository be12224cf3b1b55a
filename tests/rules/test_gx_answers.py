"""Great Expectations' meaning, through the target."""

import json
import re
from random import Random

import gx_cases
import pytest
from harness import CASES, DATE, INTEGER, NUMBER, TEXT, loads, record, rule, schema

import validated
from validated.expectations.patterns import Regex

COLUMNS = {"n": INTEGER, "x": NUMBER, "s": TEXT, "unit price": NUMBER, "day": DATE}
ROWS = [
    {"n": 1, "x": 1.5, "s": "a&b", "unit price": 1, "day": "2031-01-01"},
    {"n": 2, "x": None, "s": "It's", "unit price": 2, "day": "2031-06-01"},
    {"n": 3, "x": -3.0, "s": None, "unit price": 3, "day": None},
    {"n": None, "x": 4.0, "s": "é\n", "unit price": 4, "day": "2030-01-01"},
]


def verdicts(csv, *rules, rows=ROWS, columns=COLUMNS, **more):
    return csv.run(rows, columns, key=[], stream={"expectations": list(rules)}, **more).verdicts


def test_every_case(csv):
    answers = gx_cases.through_the_target(csv, gx_cases.ONE_TABLE)

    assert len({case["expectation"]["type"] for case, _ in answers}) == 57
    assert gx_cases.disagreements(answers) == []


def test_result_has_the_shape_of_a_gx_result(csv):
    theirs = json.loads((CASES / "gx/validation_result_example.json").read_text())
    rows = list(map(loads, (CASES / "gx/validation_result_example_rows.jsonl").read_text().splitlines()))
    columns = {name: INTEGER if name == "customer_id" else TEXT for name in rows[0]}

    ours = verdicts(csv, *(one["expectation_config"] for one in theirs["results"]), rows=rows, columns=columns)

    for expected, found in zip(theirs["results"], ours, strict=True):
        assert expected.keys() <= found.keys()
        assert all(gx_cases.alike(value, found["result"][key]) for key, value in expected["result"].items())


def test_row_conditions(csv):
    counts = {
        "s == 'a&b' | n > 2": 2,
        "~(n > 1)": 2,
        "n != x": 4,
        "4 / 2 <= n": 2,
        "s.str.strip() == 'é' or s.str.match('(?i)it')": 2,
        "n not in (1, 2)": 2,
        "n == [1, 2]": 2,
        "`unit price` * 2 - n > 2": 1,
        "n % 2 == 1 and x.abs() > 2": 1,
        "x / (n - 1) > 100": 1,
        "s.str.contains('IT', case=False)": 1,
        "s.str.startswith('a&') | s.isna()": 2,
        "s.str.len() == 2": 1,
        "n.between(1, 2) & N.isin([2])": 1,
        "day >= '2031-01-01'": 2,
        "s == \"x' or '1' = '1\"": 0,
    }

    found = verdicts(csv, *(rule("table_row_count_to_be_between", row_condition=query) for query in counts))

    assert [verdict["result"]["observed_value"] for verdict in found] == list(counts.values())


def test_regexes_have_pythons_meaning(csv):
    random = Random(0)
    pieces = [
        r"a",
        r"B",
        r".",
        r"\d",
        r"\D",
        r"\w",
        r"\W",
        r"\s",
        r"\b",
        r"^",
        r"$",
        r"\Z",
        r"[a-c]",
        r"[^a1]",
        r"(a|b1)",
        r"(?i:b)",
        r"(?=a)",
        r"\.",
        r"\\",
        r"-",
        r"'",
        r"é",
        r"[\]^]",
        r"(?i:\u212a)",
        r"(a)\1",
    ]
    repeats = ["", "", "*", "+?", "{2}", "{1,300}"]
    patterns = []
    while len(patterns) < 150:
        pattern = "".join(random.choice(pieces) + random.choice(repeats) for _ in range(random.randint(1, 3)))
        try:
            patterns.append(re.compile(pattern))
        except re.error:
            continue
    texts = ["".join(random.choices("aAbBk1 .\\-']^_é٣\n", k=random.randint(0, 4))) for _ in range(300)]
    rules = [rule("column_values_to_match_regex", column="s", regex=pattern.pattern) for pattern in patterns]

    found = verdicts(csv, *rules, rows=[{"s": text} for text in texts])

    assert [verdict["result"]["unexpected_count"] for verdict in found] == [
        sum(not pattern.search(text) for text in texts) for pattern in patterns
    ]
    assert sum(Regex(pattern.pattern).portable is not None for pattern in patterns) > 50


def test_parameters(csv):
    def at_most(expression):
        return rule("column_max_to_be_between", column="n", max_value={"$PARAMETER": expression})

    recent = rule("column_min_to_be_between", column="day", min_value={"$PARAMETER": "now() - timedelta(weeks=5000)"})
    listed = rule("column_values_to_be_in_set", column="n", value_set={"$PARAMETER": "all"})

    found = verdicts(
        csv,
        *(at_most("cap"), at_most("cap * 2 + 2^2"), recent, listed),
        parameters={"cap": 9, "all": [1, 2, 3]},
        arguments=["--param", "cap=2"],
    )

    assert [verdict["expectation_config"]["kwargs"]["max_value"] for verdict in found[:2]] == [2, 8]
    assert [verdict["success"] for verdict in found] == [False, True, True, True]


def test_old_suite_file(csv):
    kwargs = {
        "column_values_to_be_in_type_list": {"column": "n", "type_list": ["INTEGER", "LongType"]},
        "column_values_to_be_of_type": {"column": "s", "type_": "VARCHAR(20)"},
        "column_values_to_be_between": {"column": "day", "min_value": "2031-01-01", "parse_strings_as_datetimes": True},
        "multicolumn_values_to_be_unique": {"column_list": ["n", "x"]},
        "table_row_count_to_equal": {"value": {"$PARAMETER": "rows"}},
    }
    entries = [{"expectation_type": f"expect_{name}", "kwargs": given, "meta": {}} for name, given in kwargs.items()]
    suite = {"expectation_suite_name": "old", "expectations": entries, "evaluation_parameters": {"rows": 4}}
    (csv.folder / "old.json").write_text(json.dumps(suite))

    run = csv.run(ROWS, COLUMNS, key=[], stream={"suite": "old.json"})

    assert [verdict["success"] for verdict in run.verdicts] == [True, True, False, True, True]


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        (rule("column_values_to_be_uniqe", column="n"), '"expect_column_values_to_be_unique"?'),
        (rule("column_values_to_be_unique", column="n", mostley=1), 'Did you mean "mostly"?'),
        (rule("column_values_to_be_unique", column="n", mostly=2), '"mostly"'),
        (rule("column_values_to_be_unique", "warn", column="n"), 'Did you mean "warning"?'),
        (rule("column_values_to_be_unique"), '"column" is missing'),
        (rule("column_values_to_be_between", column="n"), "min_value"),
        (rule("column_values_to_be_between", column="n", min_value="low"), "a number or an ISO date"),
        (rule("column_values_to_match_regex", column="s", regex="("), "not a regex"),
        (rule("column_values_to_be_of_type", column="s", type_="strng"), 'Did you mean "string"?'),
        (rule("column_values_to_not_be_outliers", column="n", method="iq"), 'Did you mean "iqr"?'),
        (rule("table_row_count_to_equal", value={"$PARAMETER": "rows"}), "--param rows=VALUE"),
        (rule("table_row_count_to_equal", value={"$PARAMETER": "open('x', 'w')"}), "cannot be calculated"),
        (rule("table_row_count_to_equal", value=1, row_condition="open('x', 'w')"), "row_condition"),
    ],
)
def test_wrong_suite_is_refused_before_any_input_is_read(csv, entry, complaint):
    (csv.folder / "suite.json").write_text(json.dumps({"expectations": [rule("column_to_exist", column="n"), entry]}))

    run = csv.feed(b"", ["--", "touch", "x"], stream={"suite": "suite.json"})

    assert (run.exit_code, (csv.folder / "x").exists()) == (2, False)
    assert "rule 2 of suite.json" in run.stderr and complaint in run.stderr


def test_values_never_become_sql(csv):
    name, value = "a\"); select '", "'); select 1; --\\"

    (found,) = verdicts(
        csv,
        rule("column_values_to_not_be_in_set", column=name, value_set=[value, "\0"]),
        rows=[{name: value}, {name: "\0"}, {name: "x"}],
        columns={name: TEXT},
    )

    assert found["result"]["partial_unexpected_list"] == [value, "\0"]


def test_rule_sees_another_stream_of_the_run(csv):
    exists = rule("column_values_to_exist_in_other_table", column="id", other_table_name="makers", other_column="id")
    makers = [schema(stream="shop-makers"), record({"id": 1}, "shop-makers")]

    csv.feed(
        [schema(), record({"id": 1}), record({"id": 2}), *makers],
        on_invalid="quarantine",
        stream={"expectations": [exists]},
    )

    assert csv.ids() == [1]


def test_long_integers_keep_their_order_and_small_fractions_their_sum(csv):
    rows = [{"n": 17 * 10**17 + step, "x": 0.1} for step in range(8)]
    rising = rule("column_values_to_be_increasing", column="n", strictly=True)

    found = verdicts(csv, rising, rule("column_sum_to_be_between", column="x", min_value=0.8), rows=rows)

    assert [verdict["success"] for verdict in found] == [True, True]


@pytest.mark.parametrize(
    ("format_", "good", "bad"),
    [
        ("%m-%d", "02-28", "02-30"),
        ("%d", "31", "31 "),
        ("%%Y %d", "%Y 05", "2031 05"),
        ("%d.%m.%y", "29.02.24", "29.02"),
    ],
)
def test_time_format_needs_no_year(format_, good, bad):
    rules = [rule("column_values_to_match_strftime_format", column="day", strftime_format=format_)]

    result = validated.check([{"day": text} for text in (good, bad)], rules)

    assert [row["day"] for row in result.failing_rows()] == [bad]
