"""Input past these is refused."""

from typing import Any

LINE_BYTES = 64 << 20
OVER_THE_LINE_LIMIT = f"over {LINE_BYTES >> 20} MB, the limit for one line"
NESTING = 100
DOCUMENT_NESTING = 3 * NESTING  # of a config or a catalog, whose schemas take two levels for each of the data
COLUMNS = 10_000
EXPANSION = 400  # of a gzip file, a zip archive or a workbook. Real tables shrink 3 to 50 times
EXPANDED_BYTES = 256 << 20  # below this, any expansion will do
SHEET_CELLS = 100_000_000  # in the rectangle around a sheet's values, which is held in memory
DOCUMENT_BYTES = 256 << 20  # of a JSON document that has to be held in memory


def is_deeper(value: Any, limit: int) -> bool:
    """Whether parsed JSON has more than so many levels of objects and arrays."""
    level = [value] if type(value) in (dict, list) else []
    for _ in range(limit):
        if not level:
            break
        inside = (container.values() if type(container) is dict else container for container in level)
        level = [item for items in inside for item in items if type(item) in (dict, list)]
    return bool(level)
