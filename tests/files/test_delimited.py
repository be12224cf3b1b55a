from random import Random

from validated.files import grid, readers
from validated.files.options import FileOptions

CELLS = ["1", "x", "a", "é y", "", " ", "\0", "\x0b", "\u2028"]
ENDINGS = ["\n", "\r\n", "\r"]


def rows_of(content):
    found = []
    for batch in readers.read(
        "f.csv", FileOptions(path="f.csv", delimiter=",", header_line=1, quotechar='"'), content.encode()
    ):
        flaws = map(batch.flaws.get, range(len(batch.lines)))
        found += [*zip(batch.lines, flaws, *batch.cells.values(), strict=True), *batch.notes]
    return found


def test_rows_read_the_same_with_and_without_quotes(monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 6)
    random = Random(0)
    for _ in range(300):
        width, usual_ending = random.randint(1, 3), random.choice(ENDINGS)
        bare = quoted = ",".join("abc"[:width]) + usual_ending
        bare = quoted = bare + ",".join("x" * width) + usual_ending
        for _ in range(random.randint(1, 12)):
            row = random.choices(CELLS, k=width + random.choice([0] * 6 + [-1, 1, width + 1]))
            ending = random.choice([usual_ending] * 12 + ENDINGS)
            bare += ",".join(row) + ending
            quoted += ",".join(f'"{cell}"' if cell.strip() else cell for cell in row) + ending
        end = random.choice([None, -1])

        assert rows_of(bare[:end]) == rows_of(quoted[:end]), repr(bare)


def test_row_that_spans_batches_keeps_later_line_numbers_right(monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 4)

    rows = rows_of('a,b\n1,x\n2,"y\n3,y\n4,y"\n5,z\n6,z\n7\n')

    assert rows == [
        (2, None, "1", "x"),
        (3, None, "2", "y\n3,y\n4,y"),
        (6, None, "5", "z"),
        (7, None, "6", "z"),
        (8, "1 cell, not 2: 7", None, None),
    ]
