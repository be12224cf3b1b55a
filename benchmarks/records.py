"""The benchmarks' input: the products fields with an integer key, and seven expectations."""

import csv
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any
from uuid import UUID

from mock_api import items
from tap_diaper.catalog import CatalogSelection

Record = dict[str, Any]

EXPECTATIONS = [
    {"type": f"expect_column_{name}", "kwargs": kwargs}
    for name, kwargs in {
        "values_to_not_be_null": {"column": "brand"},
        "values_to_be_in_set": {"column": "store_name", "value_set": list(items.COUNTRIES)},
        "values_to_be_between": {"column": "price", "min_value": 0.5, "max_value": 100},
        "values_to_match_regex": {"column": "model", "regex": r"^(newborn|\d+months)$"},
        "values_to_be_unique": {"column": "id"},
        "mean_to_be_between": {"column": "price", "min_value": 3, "max_value": 15},
        "value_lengths_to_be_between": {"column": "currency", "min_value": 3, "max_value": 3},
    }.items()
]
_BOX = {"type": "object", "properties": {"width": {"type": "integer"}, "label": {"type": "string"}}}
_MORE_TYPES: list[Record] = [{"type": "string"}, {"type": "integer"}, {"type": "number"}, {"type": "boolean"}] * 2 + [
    {"type": "string"},
    {"type": "object", "properties": {"inner": _BOX, "tags": {"type": "array", "items": {"type": "string"}}}},
]
_MORE_FIELDS = {f"field_{number}": _MORE_TYPES[number % len(_MORE_TYPES)] for number in range(91)}


def products_schema(wide: bool = False) -> Record:
    schema = CatalogSelection(selected=True, incremental=False).schema()
    return schema | {"properties": {"id": {"type": "integer"}} | schema["properties"] | (_MORE_FIELDS if wide else {})}


def products(total: int, seed: int = 0) -> Iterator[Record]:
    random = Random(seed)
    outlets = [(shop, country) for shop, countries in items.COUNTRIES.items() for country in countries]
    days = [str(items.LAST_DAY - timedelta(age)) for age in range(1000)]
    brands = list(items.CENTS_EACH)
    for number in range(total):
        shop, country = random.choice(outlets)
        yield {
            "id": number,
            "brand": random.choice(brands),
            "model": random.choice(items.MODELS),
            "price": random.randrange(300, 1500) / 100,
            "currency": "EUR",
            "quantity": random.choice(items.PACK_SIZES),
            "date": random.choice(days),
            "countrycode": country,
            "store_name": shop,
        }


def spoiled(total: int) -> Iterator[Record]:
    """One in twenty, in each of the mock's five ways."""
    for number, record in enumerate(products(total)):
        yield record if number % 20 else record | items.SPOILERS[number // 20 % len(items.SPOILERS)](record)


def feed_schema() -> Record:
    schema, marks = products_schema(), {"_sdc_deleted_at": {"type": ["string", "null"], "format": "date-time"}}
    return schema | {"properties": schema["properties"] | marks}


def changes(total: int) -> Iterator[Record]:
    """A change to each row. One in five leaves a field out, and one in twenty is a delete."""
    for number, record in enumerate(products(total, seed=1)):
        if number % 20 == 1:
            yield {"id": number, "_sdc_deleted_at": "2031-01-14T08:00:00Z"}
        else:
            yield {name: value for name, value in record.items() if name != "model" or number % 5}


def wide(total: int) -> Iterator[Record]:
    """A hundred fields, nine of them nested objects."""
    random = Random(0)

    def value(rule: Record) -> Any:
        number = random.randrange(10_000)
        nested = {"inner": {"width": number, "label": "box"}, "tags": ["a", "b"]}
        choices = {"string": f"text {number}", "integer": number, "number": number / 100, "boolean": number % 2 == 0}
        return choices.get(rule["type"], nested)

    return (record | {name: value(rule) for name, rule in _MORE_FIELDS.items()} for record in products(total))


def reviews_schema() -> Record:
    schema = products_schema()
    return schema | {"properties": schema["properties"] | {"review": {"type": "string"}}}


def reviews(total: int) -> Iterator[Record]:
    """With about 500 characters of prose, which has commas, quotes and accents. One in ten has line breaks."""
    random = Random(0)
    words = ["soft", "größer", "fits,", "leaks.", '"never"', "crème", "again", "the", "night", "and", "of", "box"]
    for number, record in enumerate(products(total)):
        lines = (" ".join(random.choices(words, k=random.randrange(10, 50))) for _ in range(3))
        yield record | {"review": (" " if number % 10 else "\n").join(lines)}


def events(total: int) -> Iterator[Record]:
    """With four more fields that never repeat, as a database exports them: a UUID, a time, a measure and an address."""
    random, start = Random(0), datetime(2030, 1, 1, tzinfo=UTC)
    for number, record in enumerate(products(total)):
        moment = str(start + timedelta(seconds=37 * number)).removesuffix("+00:00")
        uuid = UUID(int=random.getrandbits(128))
        yield record | {
            "uuid": uuid,
            "at": moment,
            "weight": random.uniform(1, 999),
            "email": f"{uuid.hex}@example.com",
        }


def measurements(total: int) -> Iterator[Record]:
    """A hundred flat fields, most of them numbers that seldom repeat."""
    random = Random(0)
    for record in products(total):
        yield record | {name: random.randrange(100_000) / 100 for name in _MORE_FIELDS}


def scattered(total: int, among: int) -> Iterator[Record]:
    """Changes to some of so many products, spread evenly over them."""
    return (record | {"id": record["id"] * among // total} for record in products(total, seed=1))


def customers(total: int) -> Iterator[Record]:
    """In the form of examples/customers/customers.csv."""
    random = Random(0)
    for number in range(total):
        yield {
            "CustomerKey": number,
            "Gender": random.choice(["Female", "Male"]),
            "Name": f"Miloš Sample {number}",
            "City": f"SAMPLE TOWN {random.randrange(8000)}",
            "State Code": random.choice(["NA", "SA", "WA", "TX"]),
            "State": "Sample State",
            "Zip Code": f"{random.randrange(100_000):05}",
            "Country": random.choice(["Australia", "Canada", "Italy", "United States"]),
            "Continent": "Europe",
            "Birthday": f"{random.randint(1, 12)}/{random.randint(1, 28)}/{random.randint(1935, 2002)}",
        }


def write_stream(path: Path, schema: Record, records: Iterable[Record], state_every: int = 0) -> Path:
    with path.open("w") as file:
        print(
            json.dumps({"type": "SCHEMA", "stream": "products", "schema": schema, "key_properties": ["id"]}), file=file
        )
        for number, record in enumerate(records, 1):
            print(json.dumps({"type": "RECORD", "stream": "products", "record": record}), file=file)
            if state_every and number % state_every == 0:
                print(json.dumps({"type": "STATE", "value": {"sent": number}}), file=file)
        print(json.dumps({"type": "STATE", "value": {"done": True}}), file=file)
    return path


def write_streams(path: Path, count: int) -> Path:
    """Small streams, of which the first is `products`."""
    one = write_stream(path, products_schema(), products(10)).read_text()
    path.write_text("".join(one.replace('"products"', f'"products{number or ""}"') for number in range(count)))
    return path


def write_csv(path: Path, records: Iterator[Record], encoding: str = "utf-8") -> Path:
    first = next(records)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(chain([first], map(dict.values, chain([first], records))))
    return path


def write_suite(path: Path) -> Path:
    path.write_text(json.dumps({"name": "products", "expectations": EXPECTATIONS}))
    return path
