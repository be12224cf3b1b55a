"""`validated load` gives what the pipe gives, although most rows never become JSON."""

import json

import duckdb
import pytest
from harness import command, recorded, rule

import validated
from validated.base.errors import did_you_mean

POSITIVE = rule("column_values_to_be_between", column="n", min_value=0)
FILES = {
    "plain.csv": "id,n,name\n1,-0,a\n2,-2,=b()\n3,,c\n3,4,d\n",
    "respelled.csv": "id;n;day\n1;1.099,50;13.01.2031\n2;-2,5;14.01.2031\n3;7,25;\n",
    "malformed.csv": "id,n\n1,1\n2,-2\n3\n,4\n5,5\n6,6\n",
    "nested.json": '[{"id": 1, "n": 1.10, "tags": ["a", {"b": 1.0}]}, {"id": 2, "n": -1}, {"id": 3, "tags": "x"}]',
    "odd.jsonl": '{"id": 1, "n": 1, "s": "\\ud83d\\ude00"}\n{"id": 2, "n": -1}\n{"id": 3, "n": 3}\n',
}


def settings_for(name):
    stream = {"key_properties": ["id"], "mode": "upsert", "expectations": [POSITIVE], "table": "parts"}
    return {"on_invalid": "quarantine", "streams": {name.partition(".")[0]: stream}}


@pytest.mark.parametrize("name", FILES)
def test_same_result_as_the_pipe(target, name):
    (target.folder / name).write_text(FILES[name])
    piped = target.feed(command(target.folder, "tap-file", name).stdout.encode(), **settings_for(name))
    rows = target.rows()
    (target.sql("drop table parts") if target.name == "postgres" else (target.lake / "parts.csv").unlink())

    loaded = recorded(target.folder, "validated", "load", name, "-c", target.config(**settings_for(name)))

    def told(run):
        return (
            run.exit_code,
            run.counts,
            run.state,
            [(one["record"], one["errors"], one["source"]) for one in run.rejected],
        )

    assert told(loaded) == told(piped) and loaded.counts["rejected"]
    assert target.rows() == rows


def test_parts_with_and_without_doubt_keep_their_order_and_lines(csv):
    cells = {70_000: "x", 150_000: "-1"}
    lines = (f"{number},{cells.get(number, number)},{'text ' * 15}\n" for number in range(200_000))
    (csv.folder / "t.csv").write_text("id,n,text\n" + "".join(lines))

    config = csv.config(**settings_for("t"), file={"types": {"n": "integer"}})
    run = recorded(csv.folder, "validated", "load", "t.csv", "-c", config)

    assert [(one["record"]["id"], one["source"]) for one in run.rejected] == [(n, f"t.csv line {n + 2}") for n in cells]
    assert [int(row["id"]) for row in csv.rows()] == [number for number in range(200_000) if number not in cells]


def test_stored_state_skips_loaded_files(target):
    config = target.config(state_id="files", file={"name": "parts", "path": "in", "incremental": True})
    (target.folder / "in").mkdir()
    for number in (1, 2):
        (target.folder / f"in/{number}.csv").write_text(f"id,n\n{number},1\n")
        command(target.folder, "validated", "load", "-c", config)

    assert target.ids() == [1, 2]


@pytest.mark.parametrize("verb", ["load", "check"])
def test_failing_rows_are_all_in_a_file(tmp_path, verb):
    (tmp_path / "t.csv").write_text("id,n,note\n" + "".join(f"{number},{-number},=1+1\n" for number in range(40)))
    suite = [POSITIVE | {"severity": "warning" if verb == "load" else "critical"}]
    (tmp_path / "c.json").write_text(json.dumps({"streams": {"t": {"expectations": suite}}}))
    (tmp_path / "s.json").write_text(json.dumps({"expectations": suite}))

    run = recorded(
        tmp_path, "validated", verb, "t.csv", *(["-c", "c.json"] if verb == "load" else ["--suite", "s.json"])
    )

    lines = next(tmp_path.glob("runs/*/failing-t-1.csv")).read_text("utf-8-sig").splitlines()
    assert (len(lines), lines[0], lines[-1]) == (40, "line,id,n,note", "t.csv line 41,39,-39,'=1+1")
    assert "failing-t-1.csv" in run.stderr


@pytest.mark.parametrize(
    ("name", "advice"), [("amonut", 'Did you mean "amount"?'), ("zip", 'There are: "id", "amount".')]
)
def test_only_a_close_name_is_offered(name, advice):
    assert did_you_mean(name, ["id", "amount"]) == advice


def test_part_that_is_rejected_whole_stays_out_between_two_sound_ones(csv, monkeypatch):
    monkeypatch.chdir(csv.folder)
    monkeypatch.setattr("validated.tables.staged.PART_CELLS", 1)
    duckdb.execute("copy (select if(range // 2048 = 1, null, range) as id from range(6144)) to 'parts.parquet'")

    validated.load(
        "parts.parquet",
        "parts",
        csv.settings | {"on_invalid": "quarantine", "streams": {"parts": {"key_properties": ["id"]}}},
    )

    assert len(csv.rows()) == 4096
