import json
import re

from harness import command, encode, loads, record, schema, state

from devtools.mock import mock_api


def tapped(folder, *options):
    with mock_api(*options) as url:
        return command(folder, "tap-diaper", env={"TAP_DIAPER_API_URL": url}).stdout.encode()


def test_suite_passes_on_its_data_and_on_more_of_the_same_but_not_on_bad_data(csv):
    messages = tapped(csv.folder, "--items", 500)
    suggested = command(csv.folder, "validated", "suggest", stdin=messages).stdout
    (csv.folder / "suite.json").write_text(suggested)
    settings = {"streams": {"products": {"suite": "suite.json"}}}

    for same in (messages, tapped(csv.folder, "--items", 5000, "--seed", 1)):
        assert csv.feed(same, **settings).stream["validation"]["success"]
    assert csv.feed(re.sub(rb'(?<=,"price":)(?=\d)', b"-", messages, count=1), **settings).exit_code == 1
    assert len(loads(suggested)["expectations"]) <= 20


def test_few_rows_give_no_sets_or_ranges(tmp_path):
    suggested = command(tmp_path, "validated", "suggest", stdin=tapped(tmp_path)).stdout

    assert "in_set" not in suggested and "max_value" not in suggested and '"store"' not in suggested


def test_one_stream_of_several(tmp_path):
    messages = encode([schema(stream="a"), schema(stream="b"), record({"id": 1}, "b"), record({"id": "x"}, "b")])

    first, chosen = (
        command(tmp_path, "validated", "suggest", *more, stdin=messages) for more in ([], ["--stream", "b"])
    )

    assert (loads(first.stdout)["name"], loads(chosen.stdout)["name"]) == ("a", "b")
    assert "--stream" in first.stderr and "to_be_unique" in chosen.stdout


def test_file(tmp_path):
    (tmp_path / "people.csv").write_text("id;mail\n" + "".join(f"{n};p{n}@shop.example\n" for n in range(30)))

    suite = json.loads(command(tmp_path, "validated", "suggest", "people.csv").stdout)

    assert {entry["type"].rpartition("_")[2] for entry in suite["expectations"]} == {"set", "null", "unique", "regex"}


def test_unfinished_tap_gives_no_suite(tmp_path):
    run = command(tmp_path, "validated", "suggest", stdin=encode([state({"currently_syncing": "parts"}), schema()]))

    assert (run.exit_code, run.stdout) == (3, "")
