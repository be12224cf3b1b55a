"""Queries on money, for every engine: those in which it would drop places, and those that round a quotient."""

from decimal import Decimal
from random import Random

import duckdb
from harness import pipeline, read_parquet

ROWS = 100_000
SOURCE = "id,price,rate\n3,19.99,1.083456\n4,,1.083456\n"
_SUMS = "(select sum(price) as v from raw) as a", "(select sum(price * rate) as v from raw) as b"
_SUM = "select sum(price) as v from raw"
# Each with the exact values of its last column, in order.
QUERIES = {
    "select coalesce(price * rate * id, price, rate) as v from raw": ["1.083456", "64.97485632"],
    "select coalesce(price, 0.0625) as v from raw": ["0.0625", "19.99"],
    "select case when sum(price) > 10 then sum(price) * 0.975 else sum(price) end as v from raw": ["19.49025"],
    "select 1 as n, sum(price) as v from raw union all select 2, sum(price * rate) from raw": ["19.99", "21.65828544"],
    "select greatest(sum(price), coalesce(sum(price * rate), sum(price) * 0.5)) as v from raw": ["21.65828544"],
    "select sum(id * price * rate * rate) as v from raw": ["70.39739792904192"],
    "select price * (1 - 0.125) * (1 + rate) * rate as v from raw where id = 3": ["39.48357415597056000"],
    "select coalesce(s, r) as v from (select sum(price) as s, max(rate) as r from raw group by id) as t"
    " group by coalesce(t.s, r)": ["1.083456", "19.99"],
    "select sum(price) % 0.007 as v from raw": ["0.005"],
    "select coalesce(sum(price), cast(sum(price * rate) as decimal(38, 2))) as v from raw": ["19.99"],
    "select rate::decimal(38, 1) as r, r + 1 as v from raw": ["2.1", "2.1"],
    "select max(rate)::decimal(9, 2) + max(rate)::decimal(38, 0) as v from raw": ["2.08"],
    "select cast(sum(price * rate) as decimal(38, 1)) as v from raw": ["21.7"],
    f"select * from {_SUMS[0]} union all select * from {_SUMS[1]}": ["19.99", "21.65828544"],
    f"select distinct * from {_SUMS[0]} union select * from {_SUMS[1]}": ["19.99", "21.65828544"],
    f"select v from {_SUMS[0]} full join {_SUMS[1]} using (v)": ["19.99", "21.65828544"],
    f"select count(*) from raw where price + 0.001 in ({_SUM})": ["0"],
    f"select count(*) from raw where price + 0.000 in ({_SUM})": ["1"],
    f"select count(*) from ({_SUM} except select 19.991) as t": ["1"],
    "select lag(price, 1, 0.125) over (order by id) from raw": ["0.125", "19.99"],
    "select lead(id, 1, 0.5) over (order by id) from raw": ["0.5", "4"],
    "select [sum(price), sum(price * rate)][2] from raw": ["21.65828544"],
    "select median(id * 0.01) from raw": ["0.035"],
    "select max(rate)::numeric from raw": ["1.083456"],
    "select '1.083456'::numeric": ["1.083456"],
    "select round((1.0046 / 1)::numeric, 2)": ["1.00"],
    "select count(*) from raw where price > '19.985' or id = '4.4'": ["1"],
    "select count(*) from raw where id = concat(id, '.4')": ["0"],
    "select floor(9007199254740993 + id - 3) from raw where id = 3": ["9007199254740993"],
    "select round(rate, id::integer) from raw": ["1.083", "1.0835"],
    "select round(12345678901234567.89 / 2, 2)": ["6172839450617283.95"],
    "select round(case when id = 3 then 12345678901234567.89 / 2 else 0 end, 2) from raw": ["0", "6172839450617283.95"],
    "select count(*) from raw where 0.3 / 0.1 = 3 and 0.9 / 9 >= 0.1 and price / 0.01 in (1999)": ["1"],
    "select sum(price / (id - 4)) filter (where id <> 4)::decimal(4, 2) from raw": ["-19.99"],
    f"select {'round(' * 3}max(price){' / 0.3, 2)' * 3} from raw": ["740.33"],
    f"select {'round(' * 5}max(price)::double{' / 0.3, 2)' * 5}::decimal(6, 2) from raw": ["8225.90"],
    f"select {' + '.join(['price'] * 100)} from raw where id = 3": ["1999"],
    "select round(1250 / 1, -2) + floor(-1 / 3) + ceil(1 / 100000000000000000) + trunc(-1.999 / 1, 2)": ["1298.01"],
}
# These need what only DuckDB has, or take long on Spark.
DUCKDB_QUERIES = {
    f"select {'round(' * 5}max(price){' / 0.3, 2)' * 5} from raw": ["8225.90"],
    f"select * from {_SUMS[0]} union all by name select * from {_SUMS[1]}": ["19.99", "21.65828544"],
    "select coalesce(sum(price), 0.125) from read_parquet('raw.parquet') where id = 4": ["0.125"],
    "select round(price / 2, 2) from 'raw.parquet' where id = 3 and filename like '%raw%'": ["10.00"],
    "select price from 'raw.parquet' where id = 3 union all select 0.125": ["0.125", "19.99"],
    'select coalesce("4", 0.125) from (pivot raw on id using sum(price))': ["0.125"],
    "with t as (select id, price from raw) pivot t on id % 1 using round(avg(price / 2), 2)": ["10.00"],
    "with recursive t as (select 2 as id, 0 as v union all select raw.id, v + rate from t, raw"
    " where raw.id = t.id + 1) select v from t": ["0", "1.083456", "2.166912"],
    "select ('{\"a\": 0.12345678901234567891}'::json ->> 'a')::decimal(21, 20)": ["0.12345678901234567891"],
    'select j.a.b::decimal(19, 2) from (select \'{"a": {"b": 12345678901234567.89}}\'::json as j)': [
        "12345678901234567.89"
    ],
    "select printf('%d%.2f', 1, 19.99 / 2)::decimal(5, 2) + format('{:.2f}', 1.005)::decimal(5, 2)": ["111.01"],
    "select printf('%d%% %*d %.0f %.3f', 5, 2, 1, 24.69, 1.2345)[-5:]::decimal(4, 3)": ["1.235"],
    "select printf('%2$.0f %1$.3f', 1.2345, 24.69)[-5:]::decimal(4, 3)": ["1.235"],
    "select format('{{}} {:{}} {:.0f} {:.3f}', 1, 2, 24.69, 1.2345)[-5:]::decimal(4, 3)": ["1.235"],
    "select format('{1:.0f} {0:.0f} {0:.3f}', 1.2346, 24.69)[-5:]::decimal(4, 3)": ["1.235"],
    "select coalesce(try_cast(x as decimal(18, 2)), -1) from (select 1e20::double as x)": ["-1"],
    "select (quantile_cont(price, 1 / 2) filter (where id = 3))::decimal(4, 2) from raw": ["19.99"],
    "select count(*) from raw join (select s::int as id from (select '3' as s)) using (id)": ["1"],
    "select round_even(19.99 / 2, 2) + round_even(2.01 / 2, 2)": ["11.00"],
    "select list_median([1.01, 1.02])::decimal(4, 3)": ["1.015"],
    "select count(*) from (select '{\"a\": 1.25}'::json as j) where j.a > 1": ["1"],
}

COLUMNS = "id", "shop", "price", "cost", "large", "rate", "n"
# Each over one row. Postgres would divide two integers as integers, so none does.
ROUNDINGS = [
    "round(price / n, 2)",
    "cast(price / n as decimal(12, 2))",
    "round((price / n)::numeric, 2)",
    "cast(price * 100 / n as integer)",
    "round(cost / price * 100, 1)",
    "round((cost / price - 1) * 100, 2)",
    "round(price - price / n, 2)",
    "round(price / (1 + n / 100.0), 2)",
    "round(coalesce(price / nullif(n, 1), 0), 2)",
    "round(large / n, 2)",
    "round(large / rate, 2)",
    "round(price / rate, -1)",
    "floor(price / 0.01 / n)",
    "ceil(price * 100 / n)",
    "trunc(price / n, 2)",
    "round(round(price / n, 2) / 2, 2)",
]
_EACH = "(select id, price / n as each, price - price / n as rest from sales) as t"
# Each gives a key and some rounded values.
STEPS = {
    "rows": f"select id, {', '.join(f'{sql} as v{place}' for place, sql in enumerate(ROUNDINGS))} from sales",
    "groups": "select shop, round(avg(price), 2) as a, round(sum(price) / sum(n), 2) as b, round(avg(large), 2) as c,"
    " cast(avg(n) as integer) as d, round(sum(price * n / 100), 2) as e, round(avg(distinct price / 2), 2) as f,"
    " round(avg(price) filter (where n > 9), 2) as g from sales group by shop",
    "windows": "select id, round(avg(price) over (order by id rows 1 preceding), 2) as a,"
    " round(100 * abs(price) / sum(abs(price)) over (partition by shop), 1) as b,"
    " round(price - avg(price) over (partition by shop), 2) as c from sales",
    "subquery": "select id, round(each, 2) as a, cast(each as decimal(12, 2)) as b, floor(each * 100) as c,"
    f" ceil(each * 100) as d, cast(each * 100 as integer) as e, round(rest, 2) as f from {_EACH}",
    "cte": "with means as (select shop, avg(price) as mean from sales group by shop)"
    " select id, round(mean, 2) as a, round(price - mean, 2) as b from sales join means using (shop)",
    "unrounded": "select id, price / n as each from sales",
    "later": "select id, round(each, 2) as a, each::decimal(12, 2) as b, trunc(each, 2) as c from unrounded",
}


def sales():
    """Seeded rows, of both signs. Small divisors and small groups give many ties."""
    random = Random(12)

    def amount(digits):
        return Decimal(random.choice([1, 1, -1]) * random.randrange(1, 10 ** random.randint(2, digits))).scaleb(-2)

    return [
        (
            id_,
            random.randrange(ROWS // 3),
            amount(6),
            amount(6),
            amount(12),
            Decimal(random.randrange(500_000, 2_000_000)).scaleb(-6),
            random.choice([2, 4, 8, 10, random.randint(1, 200)]),
        )
        for id_ in range(ROWS)
    ]


def write_sales(postgres):
    """The rows as sales.csv, and as the table `sales` in Postgres, whose answers are the right ones."""
    text = "".join(f"{','.join(map(str, row))}\n" for row in sales())
    (postgres.folder / "sales.csv").write_text(f"{','.join(COLUMNS)}\n{text}")
    postgres.create(
        "create table sales (id int, shop int, price numeric, cost numeric, large numeric, rate numeric, n int)"
    )
    with postgres.connect() as connection, connection.cursor().copy("copy sales from stdin (format csv)") as copy:
        copy.write(text)
    postgres.sql(f"create view unrounded as {STEPS['unrounded']}")


def differences(found, right):
    """For each column in which two lists of rows differ, how often. A double counts as the number that it prints."""
    counts = {}
    for ours, theirs in zip(found, right, strict=True):
        for place, (our, their) in enumerate(zip(ours, theirs, strict=True)):
            if our != their and (our is None or Decimal(str(our)) != their):
                counts[place] = counts.get(place, 0) + 1
    return counts


def steps_that_differ_from_postgres(postgres, **settings):
    write_sales(postgres)
    steps = write_steps(postgres.folder, STEPS)
    steps["later"]["after"] = ["unrounded"]
    run = pipeline(postgres.folder, steps, sources={"sales": "sales.csv"}, **settings)
    assert run.exit_code == 0, run.stderr
    found = {
        name: differences(read_parquet(postgres.folder / f"tables/{name}.parquet"), postgres.sql(f"{query} order by 1"))
        for name, query in STEPS.items()
        if name != "unrounded"
    }
    return {name: counts for name, counts in found.items() if counts}


def queries_that_are_not_exact(folder, queries, **settings):
    """Each with what it gave."""
    (folder / "raw.csv").write_text(SOURCE)
    duckdb.sql(f"copy (select id, price::decimal(38, 2) as price from '{folder}/raw.csv') to '{folder}/raw.parquet'")
    named = {f"t{place}": query for place, query in enumerate(queries)}
    run = pipeline(folder, write_steps(folder, named), sources={"raw": "raw.csv"}, **settings)
    found = {
        query: run.result["steps"][name].get("reason")
        or sorted(row[-1] for row in read_parquet(folder / f"tables/{name}.parquet"))
        for name, query in named.items()
    }
    return {query: values for query, values in found.items() if values != list(map(Decimal, queries[query]))}


def write_steps(folder, queries):
    for name, query in queries.items():
        (folder / f"{name}.sql").write_text(query)
    return {name: {"sql": f"{name}.sql"} for name in queries}
