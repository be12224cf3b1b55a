"""What is particular to CSV."""

from functools import partial

import pytest
from harness import INTEGER, NUMBER, TEXT, command, encode, record, schema, state

TEXTS = {"id": INTEGER, "v": TEXT}
FORMULAS = ["=1+1", " \t=A1", "+SUM(A1)", "-2+cmd|' /C calc'!A0", "@x(1)"]
HARMLESS = ["- item", "+1 (555)", "@name", "a=b", "-3"]


def numbered(values):
    return [{"id": number, "v": value} for number, value in enumerate(values)]


def test_with_no_config_it_writes_into_the_working_directory(tmp_path):
    run = command(tmp_path, "target-validated", stdin=encode([schema(), record({"id": 1})]))

    (path,) = tmp_path.glob("parts-*.csv")
    assert (run.exit_code, path.read_text()) == (0, "id,quantity\n1,\n")


def test_formulas_are_escaped_once_and_counted(csv):
    run = csv.load(numbered(FORMULAS + HARMLESS), TEXTS, stream={"mode": "upsert"})
    csv.load(numbered(FORMULAS[:1]), TEXTS, stream={"mode": "upsert"})

    assert csv.column("v") == ["'" + text for text in FORMULAS] + HARMLESS
    assert "apostrophe before 5 values" in run.stderr


def test_formula_in_a_header_is_escaped(csv):
    csv.load([{"=A1": -1}], {"=A1": NUMBER}, key=[])

    assert csv.rows() == [{"'=A1": "-1"}]


def test_escaping_can_be_switched_off(csv):
    csv.load(numbered(FORMULAS), TEXTS, escape_formulas=False)

    assert csv.column("v") == FORMULAS


def test_delimiter_and_quote(csv):
    for value in ("a;b", "it's"):
        csv.load([{"v": value}], {"v": TEXT, "w": TEXT}, ["v"], delimiter=";", quotechar="'", stream={"mode": "upsert"})

    assert (csv.lake / "parts.csv").read_text() == "v;w\n'a;b';\n'it''s';\n"


@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_file_of_someone_else_is_never_overwritten(csv, mode):
    csv.lake.mkdir()
    (csv.lake / "parts.csv").write_text("id,quantity\n9,9\n")

    run = csv.run([{"id": 1}], stream={"mode": mode})

    assert (run.exit_code, csv.ids()) == (4, [9])


def test_folder_from_a_newer_release_is_refused(csv):
    csv.load([{"id": 1}], stream={"mode": "upsert"})
    (csv.lake / ".validated" / "ledger.json").write_text('{"format": 2}')

    run = csv.run([{"id": 2}], stream={"mode": "upsert"})

    assert run.exit_code == 4 and "newer release" in run.stderr


def test_key_matches_when_escaping_is_switched_off(csv):
    for escapes in (True, False):
        csv.load([{"v": "=a"}], {"v": TEXT}, ["v"], escape_formulas=escapes, stream={"mode": "upsert"})

    assert csv.column("v") == ["=a"]


def test_files_of_one_name_in_different_folders_have_their_own_locks(csv):
    settings = {"file_name": "{stream_name}/data.csv", "streams": {"*": {"mode": "upsert"}}, "lock_wait": 0}
    with csv.start(checkpoint={"records": 1}, **settings) as process:
        process.stdin.write(encode([schema(), record({"id": 1}), state({"n": 1})]))
        process.stdin.flush()
        process.stdout.readline()

        codes = [csv.feed([schema(stream=name)], **settings).exit_code for name in ("orders", "parts")]
        process.communicate()

    assert codes == [0, 4]


def test_large_file_keeps_its_rows_and_their_order_through_a_merge(csv):
    texts = [f'"{number}",\n' * 150 for number in range(8000)]  # it is cut three times, among line breaks in quotes
    texts[4000] = "long" * 1_200_000
    csv.load(numbered(texts), TEXTS, stream={"mode": "upsert"})

    csv.load([{"id": id_, "v": "new"} for id_ in (9000, 7999, 8500, 3000, 0)], TEXTS, stream={"mode": "upsert"})

    expected = dict(enumerate(texts)) | dict.fromkeys([9000, 7999, 8500, 3000, 0], "new")
    assert [(int(row["id"]), row["v"]) for row in csv.rows()] == list(expected.items())


@pytest.mark.parametrize(
    ("rows", "old", "new"),
    [(2, "\n", "\r"), (2, '"v"""', 'v"'), (5000, "0,nail", '0,na"il'), (5000, 'y"\n', 'y"\r\n')],
)
def test_file_that_was_saved_again_keeps_its_rows(csv, rows, old, new):
    texts = ["nail", *[f"{'x' * 1000}\ny" if rows > 2 else "pin"] * (rows - 1)]
    send = partial(csv.load, properties={"id": INTEGER, 'v"': TEXT}, stream={"mode": "upsert"})
    send([{"id": id_, 'v"': text} for id_, text in enumerate(texts)])
    saved = (path := csv.lake / "parts.csv").read_text().replace(old, new)
    path.write_text(saved.replace("\n", "\r\n", 2) if "\r\n" in new else saved, newline="")

    send([{"id": rows}])

    assert csv.ids() == list(range(rows + 1)) and csv.column('v"')[1:-1] == texts[1:]


def test_line_break_in_a_name_loses_no_row(csv):
    for id_ in (1, 2):
        csv.load([{"id": id_}], {"id": INTEGER, "unit\r\nprice": TEXT}, stream={"mode": "upsert"})

    assert csv.ids() == [1, 2]


@pytest.mark.parametrize(("old", "new"), [(",b", ',"b'), (",c\n", ',"c')])
def test_quote_that_was_left_open_loses_no_row(csv, old, new):
    csv.load(numbered(["a", "b", "c"]), TEXTS, stream={"mode": "upsert"})
    spoiled = (path := csv.lake / "parts.csv").read_text().replace(old, new)
    path.write_text(spoiled)

    run = csv.run(numbered(["new"]), TEXTS, stream={"mode": "upsert"})

    assert (run.exit_code, path.read_text(), "never closed" in run.stderr) == (4, spoiled, True)


def test_line_that_was_spoiled_by_hand_is_named(csv):
    csv.load(numbered(["x" * 1000 + "\ny"] * 5000), TEXTS, stream={"mode": "upsert"})
    spoiled = (path := csv.lake / "parts.csv").read_text().replace("\n4900,", "\n4900,surplus,")
    path.write_text(spoiled)

    run = csv.run(numbered(["new"]), TEXTS, stream={"mode": "upsert"})

    assert (run.exit_code, path.read_text()) == (4, spoiled)
    assert "no longer sound" in run.stderr and "Line: 4902" in run.stderr
