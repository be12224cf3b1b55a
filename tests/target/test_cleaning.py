"""`select` and `where`."""

import sys
from decimal import Decimal, localcontext
from itertools import product
from random import Random

import pytest
from harness import DATE, INTEGER, NUMBER, TEXT, loads, record, rule, schema

LONG = "0." + "123456789" * 5
COLUMNS = {"id": INTEGER, "Unit Cost": TEXT, "city": TEXT, "until": DATE, "exact": NUMBER, "price": NUMBER}
RECORDS = [
    {
        "id": 1,
        "Unit Cost": "$1,099.00 ",
        "city": "ST JOHN'S-ÉE",
        "until": "9999-12-31",
        "exact": Decimal(LONG),
        "odd": 1,
    },
    {"id": 2, "Unit Cost": "$5.10", "city": "", "until": "2031-01-01", "price": Decimal("0.10")},
    {"id": 3, "Unit Cost": "free", "city": None, "price": Decimal("12345678901234567.89")},
]
COST = """cast(translate("Unit Cost", '$,', '') as decimal(12, 2))"""
LENIENT = {"on_invalid": "quarantine", "max_rejected_percent": 100}


def cleaned(target, select=None, **stream):
    return target.run(RECORDS, COLUMNS, stream={"select": select} | stream, **LENIENT)


def test_rename_drop_reorder_cast_map_and_fill(target):
    select = {
        "town": "initcap(CITY)",
        "id": None,
        "kept": '"exact"',
        "until": "nullif(until, date '9999-12-31')",
        "tripled": "coalesce(price, 25) * 3",
        "size": "case when tripled > 1 then 'large' else 'small' end",
    }

    cleaned(target, select)

    assert target.rows() == [
        {"town": "St John'S-Ée", "id": "1", "kept": LONG, "until": None, "tripled": "75", "size": "large"},
        {"town": "", "id": "2", "kept": None, "until": "2031-01-01", "tripled": "0.30", "size": "small"},
        {"town": None, "id": "3", "kept": None, "until": None, "tripled": "37037036703703703.67", "size": "large"},
    ]
    assert list(target.rows()[0]) == list(select)


@pytest.mark.parametrize(
    ("expression", "lines"),
    [(COST, [5]), ("1 / (id - 2)", [4]), ("id // (id - 2)", [4]), ("exact + 1", [3]), ("until + 1", [3])],
)
def test_expression_that_fails_rejects_its_row(csv, expression, lines):
    run = cleaned(csv, {"id": "id", "out": expression})

    assert (run.rejected_lines, run.counts) == (lines, {"loaded": 2, "rejected": 1})
    assert run.rejected[0]["record"] == RECORDS[lines[0] - 3]
    assert run.rejected[0]["errors"][0]["field"] == "out"


def test_rejection_names_the_column_and_the_value(csv):
    (error,) = cleaned(csv, {"id": "id", "cost": COST}).rejected[0]["errors"]

    assert error["message"].startswith('"free" (from Unit Cost) fails in cast(')


@pytest.mark.parametrize(
    ("where", "counts"),
    [
        ("id < 3", {"loaded": 2, "filtered": 1}),
        ("price < 1", {"loaded": 1, "filtered": 2}),
        ("cost > 100", {"loaded": 1, "filtered": 1, "rejected": 1}),
        (f"{COST} > 100", {"loaded": 1, "filtered": 1, "rejected": 1}),
    ],
)
def test_where(csv, where, counts):
    assert cleaned(csv, {"id": "id", "cost": COST}, where=where).counts == counts


def test_where_alone_keeps_every_column(target):
    cleaned(target, where="id = 1")

    (row,) = target.rows()
    assert (list(row), row["exact"]) == ([*COLUMNS, "_extra"], LONG)


def test_keys_and_rules_name_output_columns(target):
    select = {"code": "nullif(id, 3) % 1", "cost": "Unit Cost", "rest": "_extra"}
    rules = [rule("column_values_to_match_regex", column="COST", regex=r"^\$")]

    run = cleaned(target, select, key_properties=["code"], mode="insert_ignore", expectations=rules)

    (row,) = target.rows()
    assert (run.counts, row["cost"], loads(row["rest"])) == (
        {"loaded": 1, "duplicates": 1, "rejected": 1},
        "$1,099.00 ",
        {"odd": 1},
    )


def test_taps_key_follows_a_rename(postgres):
    for _ in range(2):
        run = cleaned(postgres, {"number": "ID"})

    assert (run.stream["key"], postgres.column("number")) == (["number"], ["1", "2", "3"])


@pytest.mark.parametrize(
    ("stream", "complaint"),
    [
        ({"select": {"id": "id", "out": "upper(citi)"}}, 'for "out" is wrong: there is no column "citi"'),
        ({"select": {"id": "id", "out": "city +"}}, 'for "out" is wrong'),
        ({"select": {"id": "id", "out": "nothing(city)"}}, 'for "out" is wrong'),
        ({"select": {"id": "id", "out": "sum(id) over ()"}}, 'for "out" is wrong'),
        ({"select": {"id": "id", "out": "id), (id"}}, "not one expression"),
        ({"select": {"out": "city"}}, 'has "id", which "select" does not give'),
        ({"select": {"id": "id", "pair": "[price, 1]", "out": "pair[1]"}}, "a list or struct of fractions"),
        ({"where": "city"}, '"where" is wrong'),
    ],
)
def test_wrong_expression_is_refused(csv, stream, complaint):
    run = cleaned(csv, **stream)

    assert (run.exit_code, csv.tables()) == (2, set()) and complaint in run.stderr


@pytest.mark.parametrize(
    "stream",
    [
        {"select": {"id": "Id", "price": "Price * 0.01", "total": "price * Qty"}},
        {"select": {"id": "Id", "price": "Price * 0.01", "total": "Price * Qty"}},
        {"select": {"id": "Id", "Price": "Price * 0.01"}, "where": "PRICE > 100"},
    ],
)
def test_name_means_two_columns(csv, stream):
    run = csv.run(
        [{"Id": 1, "Price": 1999, "Qty": 2}], dict.fromkeys(["Id", "Price", "Qty"], INTEGER), [], stream=stream
    )

    assert (run.exit_code, csv.tables()) == (2, set())
    assert 'is ambiguous: it may be the input column "Price" or the output' in run.stderr


def test_name_that_means_one_column(csv):
    select = {
        "id": "Id",
        "qty": "Qty",
        "first": "price + qty",
        "price": "price * 2",
        "cents": "Price",
        "n": "cents + id",
    }

    csv.load(
        [{"Id": 1, "Price": 10, "Qty": 2}],
        dict.fromkeys(["Id", "Price", "Qty"], INTEGER),
        [],
        stream={"select": select},
    )

    assert list(csv.rows()[0].values()) == ["1", "2", "12", "20", "10", "11"]


@pytest.mark.parametrize(("key", "ids"), [("id", [1, 2]), ("id + 0", [1, 2, 3])])
def test_closing_version_spares_rejected_records(target, key, ids):
    activate = {"type": "ACTIVATE_VERSION", "stream": "parts"}
    for version, records in enumerate([[{"id": 1}, {"id": 2}, {"id": 3}], [{"id": 1}, {"id": 2, "quantity": 0}]]):
        messages = [schema(), *(record(one, version=version) for one in records), activate | {"version": version}]
        target.feed(messages, stream={"select": {"id": key}, "mode": "upsert"}, hard_delete=True, **LENIENT)

    assert target.ids() == ids


def test_another_target_gets_the_cleaned_records(csv):
    csv.settings = {"forward_to": [sys.executable, "-c", "import sys; open('got', 'w').write(sys.stdin.read())"]}

    cleaned(csv, {"id": "id", "cost": COST}, where="id > 1")

    _, announced, only, _ = map(loads, (csv.folder / "got").read_text().splitlines())
    assert (list(announced["schema"]["properties"]), only["record"]) == (
        ["id", "cost"],
        {"id": 2, "cost": Decimal("5.10")},
    )


def test_number_in_text_is_spelled_as_it_arrived_whatever_the_other_rows(csv):
    select = {"id": "id || '-' || price", "again": "cast(price as text)"}

    csv.load(
        [{"id": 1, "price": Decimal("1.5")}, {"id": 2, "price": Decimal("2.25")}], COLUMNS, stream={"select": select}
    )

    assert [list(row.values()) for row in csv.rows()] == [["1-1.5", "1.5"], ["2-2.25", "2.25"]]


def test_column_with_no_values_suits_any_expression(csv):
    select = {"id": "id", "n": "coalesce(city, 0) * 2", "day": "coalesce(city, date '2031-01-01')", "s": "upper(city)"}
    select |= {"year": "year(city)", "month": "date_trunc('month', city + interval 1 day)"}

    csv.load([{"id": 1}], COLUMNS, stream={"select": select, "where": "city is null or city > current_date"})

    assert csv.rows() == [{"id": "1", "n": "0", "day": "2031-01-01", "s": None, "year": None, "month": None}]


def test_number_that_only_a_double_holds_is_not_rounded(csv):
    records = [
        {"id": 1, "price": Decimal("1.5e40")},
        {"id": 2, "price": Decimal(LONG)},
        {"id": 3, "price": Decimal("1e-400")},
    ]

    run = csv.load(records, COLUMNS, stream={"select": {"id": "id", "price": "coalesce(price, 0)"}}, **LENIENT)

    assert run.rejected_lines == [4, 5]


def test_long_chain_of_outputs_and_a_lambda(csv):
    chain = {f"n{step + 1}": f"case when n{step} > 0 then n{step} + 1 else n{step} end" for step in range(30)}

    cleaned(csv, {"id": "id", "n0": "list_sum(list_transform([id], lambda item: item * 2))"} | chain)

    assert csv.column("n30") == ["32", "34", "36"]


def test_error_that_sql_cannot_confine_to_a_row_keeps_its_value_hidden(csv):
    run = csv.run(RECORDS, COLUMNS, stream={"select": {"id": "id", "at": "now() at time zone city"}}, show_values=False)

    assert run.exit_code == 1 and "JOHN" not in run.stderr


PAIRS = {"id": INTEGER, "a": NUMBER, "b": NUMBER, "n": INTEGER}
ODD_NUMBERS = ["5.551115123125783e-17", "0.30000000000000004", "1.2345678901234567e-10", "1e300", LONG]


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("a * b", "13212.5505"),
        ("a * n + 0.2", "36001.7"),
        ("'s' || coalesce(a, 0)", "s12000.5"),
        ("coalesce(nullif(a, a), 0.125)", "0.125"),
        ("case when n > 0 then a * b else a end", "13212.5505"),
        ("if(n > 0, b, a)", "1.101"),
        ("least(a, b, 2.25)", "1.101"),
        ("[a, b][2]", "1.101"),
        ("a % 0.07", "0.05"),
        ("mod(a, 0.07)", "0.05"),
        ("mod(n, 0.7)", "0.2"),
        ("list_append([a], b)[2]", "1.101"),
        ("[{'x': a}, {'x': b}][2].x", "1.101"),
        ("list_transform([a * b], lambda x: coalesce(x, a * a))[1]", "13212.5505"),
        ("n * 4000000000000000000", "12000000000000000000"),
        ("date '2031-01-01' + n", "2031-01-04"),
        ("a > '12000.46'", "true"),
        ("round(b, n - 1)", "1.100"),
        ("floor(n * 4000000000000000001)", "12000000000000000003"),
        ("struct_pack(a).a + n.abs()", "12003.5"),
        ("make_date(2031, n, 1)", "2031-03-01"),
        ("list_sum(list_transform([n], lambda a: a * 2))", "6"),
    ],
)
def test_result_is_exact_whatever_the_other_rows_hold(csv, expression, result):
    records = [{"id": 0, "a": Decimal("12000.5"), "b": Decimal("1.101"), "n": 3}]
    records += [{"id": 1, "a": Decimal(odd), "b": Decimal(odd), "n": 10**30} for odd in ODD_NUMBERS]

    csv.load(records, PAIRS, stream={"select": {"id": "id", "out": expression}, "where": "id = 0"})

    assert csv.column("out") == [result]


def test_float_residue_compares_and_is_never_rounded_into_a_sum(csv):
    records = [{"id": id_, "a": Decimal(ODD_NUMBERS[0]), "b": b} for id_, b in enumerate([1, 10**7])]

    run = csv.load(records, PAIRS, stream={"select": {"id": "id", "sum": "a + b"}, "where": "a < 1000000"}, **LENIENT)

    assert (csv.column("sum"), run.rejected_lines) == (["1.00000000000000005551115123125783"], [4])


def test_arithmetic_agrees_with_pythons_decimals(csv):
    random, names = Random(0), "abcdefgh"
    records = [
        {"id": id_} | {name: Decimal(random.randrange(-(10**6), 10**6)).scaleb(-random.randrange(5)) for name in names}
        for id_ in range(300)
    ]
    select = {"id": "id", "sum": " + ".join(names), "larger": "greatest(a * b, c)", "both": "sum * larger"}

    csv.load(records, {"id": INTEGER} | dict.fromkeys(names, NUMBER), stream={"select": select})

    with localcontext(prec=60):
        expected = [sum(one[name] for name in names) * max(one["a"] * one["b"], one["c"]) for one in records]
    assert list(map(Decimal, csv.column("both"))) == expected


def test_integer_output_stays_an_integer_beside_a_huge_one(csv):
    select = {"id": "id", "next": "n + 1", "half": "next // 2"}

    csv.load([{"id": 1, "n": 12}, {"id": 2, "n": 2**64}], PAIRS, stream={"select": select})

    assert csv.column("half") == ["6", str(2**63)]


def test_long_cast_is_never_filled_from_a_double(csv):
    records = [{"id": 1, "a": Decimal("1234.5678901234567"), "b": Decimal("0.30000000000000004")}]

    short, long = (
        csv.load(records, PAIRS, stream={"select": {"id": "id", "v": f"cast(a * b * b as {type_})"}}, **LENIENT).counts
        for type_ in ("decimal(12, 2)", "decimal(38, 18)")
    )

    assert (short, long) == ({"loaded": 1}, {"rejected": 1})


def test_rare_long_fraction_among_many_combinations_of_scales(csv):
    spellings = [Decimal(1).quantize(Decimal(10) ** -scale) for scale in range(6)]
    rows = [(Decimal("19.99"), 3, Decimal("0.30000000000000004")), *2 * list(product(spellings, repeat=3))]
    records = [dict(zip("abc", row, strict=True), id=id_) for id_, row in enumerate(rows)]

    csv.load(records, PAIRS | {"c": NUMBER}, stream={"select": {"id": "id", "v": "a * b * c"}})

    assert Decimal(csv.column("v")[0]) == Decimal("17.9910000000000023988")


def test_time_of_day_is_a_time_where_an_expression_needs_one(csv):
    columns = {"id": INTEGER, "opens": {"type": "string", "format": "time"}}

    csv.load([{"id": 1, "opens": "10:30:00"}], columns, stream={"select": {"id": "id", "v": "hour(opens)"}})

    assert csv.column("v") == ["10"]
