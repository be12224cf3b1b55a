"""The items on the shelves: the seven known ones or generated ones, some of them spoiled."""

from collections.abc import Callable
from datetime import date, timedelta
from itertools import product
from random import Random
from typing import Any

Item = dict[str, Any]
Shelves = dict[str, list[Item]]

COUNTRIES = {
    "Aldi": ["BE", "DE", "NL"],
    "Kruidvat": ["BE", "NL"],
    "Carrefour": ["BE", "ES", "FR"],
    "Tesco": ["IE", "SK"],
    "DM": ["AT", "DE"],
}
CENTS_EACH = {"Diapers-R-Us": 17, "Nappy-k": 15, "Pampers": 19, "Huggies": 18}
MODELS = ["newborn", "2months", "3months", "6months", "9months", "12months"]
PACK_SIZES = [20, 24, 30, 35, 40, 48, 60, 80]
LAST_DAY = date(2019, 2, 15)

KNOWN = [
    ("Aldi", "BE", "Diapers-R-Us", "6months", 6.8, 40, "2019-02-03"),
    ("Kruidvat", "BE", "Nappy-k", "2months", 4.8, 30, "2019-01-28"),
    ("Kruidvat", "NL", "Nappy-k", "2months", 5.6, 40, "2019-02-15"),
    ("Carrefour", "FR", "Nappy-k", "2months", 5.7, 30, "2019-02-06"),
    ("Tesco", "IE", "Pampers", "3months", 6.3, 35, "2019-02-07"),
    ("DM", "DE", "Huggies", "newborn", 6.8, 40, "2019-02-01"),
    ("DM", "AT", "Huggies", "newborn", 7.2, 40, "2019-02-01"),
]

SPOILERS: list[Callable[[Item], Item]] = [
    lambda item: {"quantity": 0},
    lambda item: {"date": item["date"][:4] + "-02-30"},
    lambda item: {"countrycode": item["countrycode"].lower()},
    lambda item: {"price": f"{item['price']:.2f} EUR"},
    lambda item: {"price": round(item["price"] * 10_000, 2)},
]


def known() -> Shelves:
    shelves: Shelves = {shop: [] for shop in COUNTRIES}
    for shop, *fields in KNOWN:
        # The real API gives this one item a field that no other has.
        oddity = {"store": shop} if shop == "Carrefour" else {}
        shelves[shop].append(oddity | _item(*fields))
    return shelves


def generated(total: int, random: Random) -> Shelves:
    """Make up items. Each has its own mix of shop, country, brand, model and day, so none repeats."""
    outlets = [(shop, country) for shop, countries in COUNTRIES.items() for country in countries]
    offers = list(product(outlets, CENTS_EACH, MODELS))
    days = [str(LAST_DAY - timedelta(age)) for age in range(total // len(offers) + 30)][::-1]
    shelves: Shelves = {shop: [] for shop in COUNTRIES}
    for slot in sorted(random.sample(range(len(offers) * len(days)), total)):
        day, offer = divmod(slot, len(offers))
        (shop, country), brand, model = offers[offer]
        quantity = random.choice(PACK_SIZES)
        price = round(quantity * CENTS_EACH[brand] * random.uniform(0.85, 1.15)) / 100
        shelves[shop].append(_item(country, brand, model, price, quantity, days[day]))
    return shelves


def spoil(shelves: Shelves, share: float, random: Random) -> None:
    items = [item for shelf in shelves.values() for item in shelf]
    for turn, item in enumerate(random.sample(items, round(len(items) * share))):
        item.update(SPOILERS[turn % len(SPOILERS)](item))


def _item(*fields: Any) -> Item:
    country, brand, model, price, quantity, day = fields
    return {
        "countrycode": country,
        "brand": brand,
        "model": model,
        "price": price,
        "currency": "EUR",
        "quantity": quantity,
        "date": day,
    }
