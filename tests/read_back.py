"""Awkward values, from the target's CSV file through a pipeline's source into Parquet."""

from decimal import Decimal

from harness import NUMBER, TEXT, pipeline, read_parquet

TEXTS = [
    "",
    None,
    '"',
    '""',
    'a,"",b',
    "a\nb",
    "a\r\nb\r",
    " x ",
    "=1",
    "\\",
    "\\N",
    "null",
    "é😀",
    "#",
    '\n""\n',
    "\0",
]
NUMBERS = [Decimal("12345678901234567890.123456789"), None]
EXPECTED = sorted([(text, number) for text in TEXTS for number in NUMBERS], key=repr)


def through_a_pipeline(csv, **settings):
    records = [{"text": text, "number": number} for text, number in EXPECTED]
    csv.load(records, {"text": TEXT, "number": NUMBER}, key=[], escape_formulas=False)
    (csv.folder / "copy.sql").write_text("select * from written")

    run = pipeline(csv.folder, {"copy": {"sql": "copy.sql"}}, sources={"written": "lake"}, **settings)

    assert run.exit_code == 0, run.stderr
    return sorted(read_parquet(csv.folder / "tables/copy.parquet"), key=repr)
