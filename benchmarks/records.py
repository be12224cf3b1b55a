"""The benchmark's input: the products fields with an integer key, and seven expectations."""

import json
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any

from mock_api import items
from tap_diaper.catalog import Selection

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


def products_schema() -> dict[str, Any]:
    schema = Selection(selected=True, incremental=False).schema()
    return schema | {"properties": {"id": {"type": "integer"}} | schema["properties"]}


def products(total: int, seed: int = 0) -> Iterator[dict[str, Any]]:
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


def write_stream(path: Path, schema: dict[str, Any], records: Iterable[dict[str, Any]]) -> Path:
    with path.open("w") as file:
        print(
            json.dumps({"type": "SCHEMA", "stream": "products", "schema": schema, "key_properties": ["id"]}), file=file
        )
        file.writelines(
            json.dumps({"type": "RECORD", "stream": "products", "record": record}) + "\n" for record in records
        )
        print(json.dumps({"type": "STATE", "value": {"done": True}}), file=file)
    return path
