"""The shipped examples' configs on the real retail files."""

import csv as csv_module
from decimal import Decimal

from harness import ROOT, command, recorded, reference

ENCODINGS = {"customers": "cp1252", "products": "utf-8"}


def load(target, name, **settings):
    tapped = command(
        target.folder, "tap-file", "--encoding", ENCODINGS[name], reference("data", "retail", f"{name}.csv")
    )
    configs = ["-c", ROOT / "examples" / name / "load.yml", "-c", target.config(destination=target.name, **settings)]
    return recorded(target.folder, "target-validated", *configs, stdin=tapped.stdout.encode())


def expected(name):
    with reference("data", "retail", name).open(encoding="utf-8") as file:
        return list(csv_module.DictReader(file))


def test_customers(target):
    suite = {"customers": {"suite": str(reference("data", "retail", "customers_suite.json"))}}
    if target.name == "postgres":
        target.create(
            "create table customers (customer_id bigint primary key, name text, dob date, city text, state text,"
            " zip text, country varchar(2))"
        )

    run = load(target, "customers", streams=suite)

    assert [verdict["success"] for verdict in run.verdicts] == [True] * 10
    assert run.counts == {"loaded": 15_266} and target.rows("customers") == expected("customers_expected.csv")

    if target.name == "postgres":
        target.sql("update customers set name = 'Edited' where customer_id = 301")
    else:
        path = target.lake / "customers.csv"
        path.write_text(path.read_text().replace("\n301,", "\n301,Edited", 1))
    edited = target.rows("customers")
    assert load(target, "customers").counts == {"duplicates": 15_266}
    assert target.rows("customers") == edited and "Edited" in str(edited)


def test_products(target):
    run = load(target, "products")

    rows = target.rows("products")
    assert run.counts == {"loaded": 2510, "rejected": 7}
    assert [str(sum(Decimal(row[f"unit_{name}_usd"]) for row in rows)) for name in ("cost", "price")] == [
        "371443.58",
        "897695.01",
    ]
    assert [len({int(row[f"product_{name}_id"]) for row in rows}) for name in ("category", "subcategory")] == [8, 32]
    assert {str(message["record"]["ProductKey"]): len(message["errors"]) for message in run.rejected} == {
        row["product_id"]: 2 if row["product_id"] == "922" else 1 for row in expected("products_rejected_expected.csv")
    }
