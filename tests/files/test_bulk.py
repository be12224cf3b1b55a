"""A file means the same whether DuckDB or Python reads its rows."""

from contextlib import closing
from random import Random

import pytest

from tap_file.settings import FileStream
from validated.base.errors import InputFailure
from validated.engines.duckdb import DuckDB
from validated.files import bulk, readers, staging, text

PLAIN = [
    "1",
    "a b",
    "é",
    "",
    " x ",
    "-",
    "NULL",
    "\\N",
    "#",
    "a'b",
    '"a{0}b"',
    '"say ""hi"""',
    '""',
    '"x"',
    'a"b',
    "😀",
    '"two lines,\nof prose"',
]
ODD_CELLS = [
    ' "a"',
    '"a" ',
    '"a\nb"',
    '"a\r\nb"',
    '"a""{0}""b"',
    '""""',
    'a""',
    "\0",
    "\ufeff",
    '"a"b',
    "a\rb",
    '"',
    '" "',
]
ODD_CELLS += ['"a{0}""{0}b"', '"a"\t', '\t"a"', '"a" "b"', '"\n\n\n"', '"a{0}x\nb"', "a{0}x\n1{0}b{0}c"]
ODD_CELLS += ['"a\rb"', '"a\r"', '"\r\n"', "\r", "\n", "\udcff", '"a\n1{0}b{0}c\n2{0}b{0}c"', '" a" ', '"" "a"']
ODD_LINES = [
    "",
    " ",
    "{0}{0}",
    "\xa0{0} {0}",
    "1{0}2",
    "1{0}2{0}3{0}",
    "1{0}2{0}3{0}x",
    "id{0}a{0}b",
    "\ufeffid{0}a{0}b",
    '""{0}""{0}""',
]


def content(random):
    delimiter, end = random.choice(",;\t|"), random.choice(["\n", "\r\n"])
    rows = [[random.choice([str(n), str(n), "", "é"]), *random.choices(PLAIN, k=2)] for n in range(150)]
    rows = [row if any(cell.strip('" ') for cell in row) else ["0", "a", "b"] for row in rows]
    for _ in range(odd_cells := random.randrange(3)):
        random.choice(rows[40:])[random.randrange(3)] = random.choice(ODD_CELLS)
    lines = ["id{0}a{0}b", *(f"{n}{{0}}x{{0}}y" for n in range(30)), *("{0}".join(row) for row in rows)]
    for _ in range(odd_lines := random.randrange(2)):
        lines.insert(random.randrange(40, len(lines)), random.choice(ODD_LINES))
    lines += random.choice([[], [""], ["Total{0}#REF!{0}", *["{0}{0}"] * random.randrange(60)]])
    return end.join(lines).format(delimiter).encode(errors="surrogateescape"), delimiter, odd_cells + odd_lines


@pytest.fixture
def engine(tmp_path, monkeypatch):
    for module, name, size in [
        (text, "PASSAGE_BYTES", 100),
        (bulk, "LEAST_BYTES", 1),
        (bulk, "MOST_BYTES", 400),
    ]:
        monkeypatch.setattr(module, name, size)
    monkeypatch.setattr("validated.files.sample.ROWS", 20)
    with closing(DuckDB(tmp_path)) as engine:
        yield engine


def meaning(engine, written, delimiter, oddities, in_bulk):
    options = FileStream(path="t.csv", delimiter=delimiter)
    try:
        chunks = list(readers.read("t.csv", options, written, engine=engine if in_bulk else None))
    except InputFailure as failure:  # of several faults, each way may meet another first
        return "refused" if oddities > 1 else failure.problem, 0
    found, _ = staging.stage(engine, {"t.csv": chunks}, options)
    rows = engine.rows(f"select seq, {found.flaw}, {', '.join(found.ids.values())} from {found.relation}")
    return (rows, found.survey.notes), sum(bool(chunk.stored) for chunk in chunks)


def test_both_readers_give_the_same_rows_lines_and_notes(engine):
    stretches = 0
    for seed in range(160):
        file = content(Random(seed))
        (in_bulk, stored), (by_row, _) = (meaning(engine, *file, way) for way in (True, False))
        assert in_bulk == by_row, seed
        stretches += stored
    assert stretches > 200
