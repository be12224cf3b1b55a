"""Our answers beside those of real Great Expectations, on seeded random tables."""

import csv as csv_module
import json
import subprocess
from datetime import date, timedelta
from pathlib import Path
from random import Random

import gx_cases
import pytest
from harness import INTEGER, NUMBER, TEXT, command, encode, record, recorded, rule, schema

from devtools import peers

pytestmark = pytest.mark.integration

PROPERTIES = {"n": INTEGER, "m": INTEGER, "x": NUMBER, "s": TEXT, "t": TEXT}
WORDS = ["", "a", "A", "ab", "é", "a1", "12", "x y", "2031-01-05", "[1]", "b\n"]
CONDITIONS = [None, None, "n > 2", "s != 'a'", "x < 0 or t in ['a', 'ab']", "n != m", "not (1 < m <= 4)", "s.notnull()"]


def ask_gx(cases):
    script = [peers.GX.path(), Path(__file__).with_name("ask_gx.py")]
    return json.loads(subprocess.check_output(script, input=json.dumps(cases).encode(), env=peers.environment()))


def random_table(random):
    def row():
        values = {"n": random.randint(0, 6), "m": random.randint(0, 6), "x": round(random.gauss(0, 3) ** 3, 2)}
        values |= {"s": random.choice(WORDS), "t": random.choice(WORDS)}
        return {name: None if random.random() < 0.15 else value for name, value in values.items()}

    return [row() for _ in range(random.randint(15, 60))]


def random_rules(random):
    number, flip = {"column": random.choice("nx")}, lambda: random.random() < 0.5
    text, pair = {"column": "s"}, {"column_A": "n", "column_B": "m"}
    bounds = {"min_value": random.randint(-2, 2), "max_value": random.randint(3, 9), "strict_min": flip()}
    some = random.sample(WORDS, 4)
    pair |= {"ignore_row_if": random.choice(["both_values_are_missing", "either_value_is_missing", "neither"])}
    several = {"ignore_row_if": random.choice(["all_values_are_missing", "any_value_is_missing", "never"])}
    ranges = {"quantiles": [0.1, 0.5, 0.75], "value_ranges": [[None, 1], [0, 3], [2, None]]}
    method = random.choice([False, "linear", "lower", "higher", "midpoint"])
    aggregates = ["min", "max", "mean", "median", "stdev", "sum", "unique_value_count"]
    per_row = [
        rule("column_values_to_not_be_null", **text),
        rule("column_values_to_be_between", **number, **bounds),
        rule("column_values_to_be_in_set", **text, value_set=some),
        rule("column_values_to_not_be_in_set", **number, value_set=[1, 2.0, "3"]),
        rule("column_values_to_be_unique", **number),
        rule("column_values_to_be_increasing", **number, strictly=flip()),
        rule("column_values_to_be_decreasing", **text, strictly=flip()),
        rule("column_value_z_scores_to_be_less_than", **number, threshold=1.2, double_sided=flip()),
        rule("column_values_to_not_be_outliers", **number, method=random.choice(["iqr", "std"])),
        rule("column_value_lengths_to_be_between", **text, min_value=1, max_value=2),
        rule("column_values_to_match_regex", **text, regex=random.choice([r"^\w+$", r"(?i)a\b", r"\d{2}", "^.$"])),
        rule("column_values_to_be_json_parseable", **text),
        rule("column_values_to_be_dateutil_parseable", **text),
        rule("column_values_to_match_strftime_format", **text, strftime_format="%Y-%m-%d"),
        rule("column_pair_values_a_to_be_greater_than_b", **pair, or_equal=flip()),
        rule("column_pair_values_to_be_equal", **pair),
        rule("column_pair_values_to_be_in_set", **pair, value_pairs_set=[[1, 2], [3, None], [4, 4]]),
        rule("compound_columns_to_be_unique", column_list=["n", "s"], **several),
        rule("multicolumn_sum_to_equal", column_list=["n", "m"], sum_total=6, **several),
        rule("multicolumn_values_to_be_equal", column_list=["s", "t"], **several),
        rule("select_column_values_to_be_unique_within_record", column_list=["n", "m", "x"], **several),
    ]
    for entry in per_row:
        entry["kwargs"]["mostly"] = random.choice([1, 0.8, 0.5, 0.2])
    rules = [
        *per_row,
        *(rule(f"column_{name}_to_be_between", **number, **bounds) for name in aggregates),
        rule("column_proportion_of_unique_values_to_be_between", **text, min_value=0.3),
        rule("column_quantile_values_to_be_between", **number, quantile_ranges=ranges, allow_relative_error=method),
        rule("column_most_common_value_to_be_in_set", **text, value_set=some, ties_okay=flip()),
        rule("column_distinct_values_to_equal_set", **text, value_set=some),
        rule(
            "column_kl_divergence_to_be_less_than",
            **number,
            partition_object={"bins": [0, 2, 3, 5], "weights": [0.6, 0, 0.4]},
            threshold=0.5,
            tail_weight_holdout=0.1,
            internal_weight_holdout=0.05,
        ),
    ]
    for entry in rules:
        # For this one type, GX 1.25 counts the rows that meet the condition but judges all of them.
        if (condition := random.choice(CONDITIONS)) and "pair_values_to_be_in_set" not in entry["type"]:
            entry["kwargs"] |= {"row_condition": condition, "condition_parser": "pandas"}
    return rules


def test_same_answers_on_random_tables(csv):
    random, cases = Random(0), []
    for number in range(25):
        table = {"schema": {"properties": PROPERTIES}, "records": random_table(random)}
        cases += [table | {"id": (number, entry), "expectation": entry} for entry in random_rules(random)]

    assert gx_cases.disagreements(gx_cases.through_the_target(csv, ask_gx(cases))) == []


def random_file(random, path):
    """Columns in the spellings that a reader of CSV is tempted to give a type."""

    def day():
        return date(2031, 1, 13) + timedelta(random.randint(0, 40))

    spellings = {
        "answer": lambda: random.choice(["Yes", "No"]),
        "consent": lambda: random.choice("YN"),
        "flag": lambda: random.choice("tf"),
        "european": lambda: f"{day():%d/%m/%Y}",
        "worded": lambda: f"{day():%d %b %Y}",
        "moment": lambda: f"{day()} 0{random.randint(0, 9)}:30:00",
        "iso": lambda: str(day()),
        "grouped": lambda: f"{random.randint(500, 3000):,}.50",
        "version": lambda: f"2031.{random.randint(1, 3)}.{random.randint(1, 12)}",
    }
    rows = [[spell() if random.random() < 0.9 else "" for spell in spellings.values()] for _ in range(60)]
    with path.open("w", newline="") as file:
        csv_module.writer(file).writerows([spellings, *rows])
    return {name: [row[place] for row in rows if row[place]] for place, name in enumerate(spellings)}


def rules_on_text(random, name, cells):
    column, some = {"column": name}, random.sample(cells, 2)
    formats = ["%d/%m/%Y", "%Y-%m-%d", "%d %b %Y", "%Y-%m-%d %H:%M:%S"]
    condition = {"row_condition": f"{name} == '{some[0]}'", "condition_parser": "pandas"}
    return [
        rule("column_values_to_be_in_set", **column, value_set=some),
        rule("column_values_to_not_be_in_set", **column, value_set=some[:1]),
        rule("column_distinct_values_to_equal_set", **column, value_set=sorted(set(cells))),
        rule("column_values_to_match_regex", **column, regex=random.choice([r"^\d+[/,]", r"^[A-Z]", r"\d \d", "-"])),
        rule("column_value_lengths_to_equal", **column, value=len(some[0])),
        *(rule("column_values_to_match_strftime_format", **column, strftime_format=one) for one in formats),
        rule("column_values_to_be_dateutil_parseable", **column),
        rule("column_values_to_be_json_parseable", **column),
        rule("column_values_to_be_unique", **column),
        rule("column_values_to_not_be_null", column="answer", **condition),
    ]


def test_check_gives_the_same_answers_on_csv_files(tmp_path):
    random, cases, verdicts = Random(0), [], []
    for number in range(3):
        columns = random_file(random, path := tmp_path / f"t{number}.csv")
        rules = [entry for name, cells in columns.items() for entry in rules_on_text(random, name, cells)]
        (tmp_path / "suite.json").write_text(json.dumps({"expectations": rules}))
        cases += [{"id": (number, entry), "file": str(path), "expectation": entry} for entry in rules]
        verdicts += recorded(tmp_path, "validated", "check", path, "--suite", "suite.json").verdicts

    assert gx_cases.disagreements(zip(ask_gx(cases), verdicts, strict=True)) == []


def test_suggested_suite_loads_and_passes_in_gx(tmp_path):
    records = [
        {"n": n, "m": n % 3 or None, "x": n / 7 - 9, "s": "ab"[n % 2], "t": f"{n}@shop.example"} for n in range(200)
    ]
    suite = command(tmp_path, "validated", "suggest", stdin=encode([schema(PROPERTIES, []), *map(record, records)]))

    (answer,) = ask_gx([{"schema": {"properties": PROPERTIES}, "records": records, "suite": json.loads(suite.stdout)}])

    assert answer["success"] and len(answer["suite"]["expectations"]) > 6
