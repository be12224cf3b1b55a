"""Why a column that looks like numbers or dates stays text, and the line of settings that would change that."""

import json
import re
from collections.abc import Callable, Sequence

from validated.files import amounts, readings

_LOOKS = {"date": "^ *[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}", "number": "^ *[-+]?[0-9][0-9.,]* *$"}


def reason(name: str, seen: Sequence[str], order: str | None, first_unlike: Callable[[str], str | None]) -> str | None:
    """`seen` are its first cells. `first_unlike` says where a cell first lacks a pattern, if any does."""

    def mostly(pattern: str) -> list[str]:
        alike = [text for text in seen if re.search(pattern, text)]
        return alike if 2 * len(alike) >= len(seen) else []

    def line(type_: str) -> str:
        return f'"types": {json.dumps({name: type_}, ensure_ascii=False)}'

    if alike := mostly(amounts.WITH_A_UNIT):
        what = "percentages" if amounts.PERCENT in alike[0] else "amounts of money"
        return f"stays text, since it has {what}. To read them as numbers, add {line('number')}"
    if alike := mostly(rf"^ *(?:{readings.SHORT_YEARS.pattern}) *$"):
        first, *others = _formats(alike, order)
        otherwise = "".join(f', or "{other}" if the month comes first' for other in others)
        return f"stays text, since its dates have two-digit years. To read them, add {line(first)}{otherwise}"
    for what, pattern in _LOOKS.items():
        if mostly(pattern) and (place := first_unlike(pattern)):
            return f'stays text, since {place} has no {what} there. See "null_values" and "types"'
    return None


def _formats(dates: list[str], order: str | None) -> list[str]:
    """The formats that dates with short years may have, day first."""
    mark, parts = re.sub(r"[\w ]", "", dates[0])[0], [re.findall(r"\w+", text) for text in dates]
    if not all(part[1].isdigit() for part in parts):
        return [mark.join(["%d", "%b", "%y"])]
    orders = {"DMY": ["%d", "%m", "%y"], "MDY": ["%m", "%d", "%y"]}
    possible = [one for one in orders if all(int(part[one.index("M")]) <= 12 for part in parts)]
    return [mark.join(orders[one]) for one in ([order] if order else possible or orders)]
