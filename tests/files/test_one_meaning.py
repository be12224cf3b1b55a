"""A CSV file gives the same rows to tap-file, `validated check` and a pipeline."""

import json

import pytest
from harness import TEXT, command, pipeline, read_parquet, recorded, rule


def as_each_reads(folder, name):
    """The notes of a file: as tap-file sends them, as a step reads them, and as a check counts them."""
    sent = [record["note"] for record in command(folder, "tap-file", name).records]
    (folder / "copy.sql").write_text("select note from notes")
    assert pipeline(folder, {"copy": {"sql": "copy.sql"}}, sources={"notes": name}).exit_code == 0
    (folder / "suite.json").write_text(json.dumps({"expectations": [rule("column_values_to_be_null", column="note")]}))
    found = recorded(folder, "validated", "check", name, "--suite", "suite.json").verdicts[0]["result"]
    stepped = [note for (note,) in read_parquet(folder / "tables/copy.parquet")]
    return sent, stepped, (found["element_count"], found["partial_unexpected_list"])


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ('id,note\n1,""\n2,a\n3,\n', ["", "a", None]),
        ('"id","note"\n"1","a"\n"2",""\n', ["a", None]),
        ("id,note\n1,a\n\n,\n2,b\n", ["a", "b"]),
    ],
)
def test_quoted_empty_cell_and_empty_row(tmp_path, content, notes):
    (tmp_path / "notes.csv").write_text(content)

    assert as_each_reads(tmp_path, "notes.csv") == (
        notes,
        notes,
        (len(notes), [one for one in notes if one is not None]),
    )


def test_record_of_nulls_that_the_target_wrote_is_read_back(csv):
    csv.load([{"note": "a"}, {}], {"note": TEXT, "other": TEXT}, key=(), stream={"mode": "replace"})

    assert as_each_reads(csv.folder, "lake/parts.csv") == (["a", None], ["a", None], (2, ["a"]))
