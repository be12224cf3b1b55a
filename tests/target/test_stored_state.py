"""`validated state`."""

import json
import sys

import pytest
from harness import command, encode, loads, schema, state

STATE = {"bookmarks": {"shop-parts": {"at": 1}, "others": {"at": 2}}, "more": True}
ECHO = "import json, sys; print(json.dumps({'type': 'STATE', 'value': {'given': sys.argv[1:2]}}))"


def run(target, *arguments):
    return command(target.folder, "validated", "state", *arguments, "--config", target.config(state_id="s"))


def shown(target, *arguments):
    return loads(run(target, "show", *arguments).stdout)


def test_state_is_shown_and_cleared_whole_or_by_stream(target):
    assert shown(target) == {}
    target.feed([state(STATE)], state_id="s")
    assert (shown(target), shown(target, "--stream", "parts")) == (STATE, {"at": 1})

    run(target, "clear", "--stream", "parts")
    assert shown(target) == {"bookmarks": {"others": {"at": 2}}, "more": True}

    run(target, "clear")
    assert target.feed(b"", ["--", sys.executable, "-c", ECHO], state_id="s").state == {"given": []}


@pytest.mark.parametrize("written", [STATE, state(STATE), {"singer_state": STATE}])
def test_state_is_imported_as_targets_taps_and_meltano_print_it(target, written):
    (target.folder / "state.json").write_text(json.dumps(written))

    assert (run(target, "set", "state.json").exit_code, shown(target)) == (0, STATE)


@pytest.mark.parametrize("written", ['{"at": 0.10}', '{"bookmarks": {"others": {"at": 0.10}, "shop-parts": {}}}'])
def test_one_bookmark_is_set(csv, written):
    csv.feed([state(STATE)], state_id="s")
    (csv.folder / "state.json").write_text(written)

    run(csv, "set", "state.json", "--stream", "others")

    assert str(shown(csv)["bookmarks"]) == "{'shop-parts': {'at': 1}, 'others': {'at': Decimal('0.10')}}"


def test_unknown_stream_changes_nothing(csv):
    csv.feed([state(STATE)], state_id="s")

    refused = run(csv, "clear", "--stream", "other")

    assert (refused.exit_code, shown(csv)) == (2, STATE) and 'Did you mean "others"?' in refused.stderr


def test_state_can_be_shown_but_not_changed_during_a_run(target):
    target.feed([state(STATE)], state_id="s")
    target.settings["lock_wait"] = 0
    with target.start(["--", "sh", "-c", "echo started >&2; cat"], state_id="s") as process:
        process.stderr.readline()

        assert (shown(target), run(target, "clear").exit_code) == (STATE, 4)
        process.communicate(encode([schema()]))
