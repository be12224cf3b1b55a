"""Configs, ours and other targets', and forward_to."""

import json
import sys

import pytest
from harness import command, encode, finished, loads, record, recorded, rule, schema, state
from psycopg.conninfo import conninfo_to_dict

STREAM = encode(finished(schema(), record({"id": 1})))
NOT_NULL = {"expectations": [rule("column_values_to_not_be_null", column="quantity")]}
# Another target: it keeps its input, prints a state of its own, and exits as told.
OTHER_TARGET = (
    "import sys; open('got', 'w').write(sys.stdin.read()); print('{\"theirs\": 1}'); sys.exit(int(sys.argv[1]))"
)


@pytest.mark.parametrize("program", ["mock-api", "tap-diaper", "tap-file", "target-validated", "validated"])
def test_help_and_version(tmp_path, program):
    assert command(tmp_path, program, "--help").stdout.startswith(f"Usage: {program}")
    assert "version 0." in command(tmp_path, program, "--version").stdout


def test_about(tmp_path):
    about = loads(command(tmp_path, "target-validated", "--about", "--format", "json").stdout)

    assert about["settings"]["properties"]["password"]["secret"] and "batch" in about["capabilities"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"on_invald": "fail"}, 'Did you mean "on_invalid"?'),
        ({"on_invalid": "skip"}, "Use one of: fail, quarantine"),
        ({"stream": {"suit": "x"}}, 'Did you mean "suite"?'),
        ({"stream": {"suite": "missing.json"}}, "Cannot read the suite missing.json"),
        ({"destination_path": "${NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE"),
        ({"state_id": "s", "stream": {"mode": "replace"}}, '"state_id" cannot go with'),
        ({"stream": {"key_properties": ["ID2"]}}, 'Did you mean "id"?'),
        ({"host": "h"}, "different destinations"),
        ({"stream_maps": {"parts": {"id": None}}}, '"stream_maps"'),
        ({"ssh_tunnel": {"enable": True}}, "ssh -L"),
        ({"streams": {"part": NOT_NULL}}, 'Did you mean "parts"?'),
        ({"streams": {"orders": NOT_NULL}}, "never arrived"),
    ],
)
def test_wrong_settings_are_refused(csv, settings, complaint):
    run = csv.feed(STREAM, **settings)

    assert (run.exit_code, csv.tables(), run.result["published"]) == (2, set(), False)
    assert complaint in run.stderr


def test_stream_is_found_by_its_tables_name_in_any_case(csv):
    run = csv.feed([schema(stream="shop-Parts"), record({"id": 1}, "shop-Parts")], streams={"PARTS": NOT_NULL})

    assert run.exit_code == 1


def test_absent_stream_beside_a_configured_one_is_a_warning(csv):
    run = csv.feed(STREAM, streams={"parts": {}, "orders": NOT_NULL})

    assert run.exit_code == 0 and 'Warning: The configured stream "orders" never arrived' in run.stderr


def test_later_configs_win_and_the_environment_over_all(tmp_path):
    (tmp_path / "a.yml").write_text("destination_path: a\ndelimiter: ';'\nstreams:\n  parts:\n    table: ${NAME}\n")
    (tmp_path / "b.json").write_text(json.dumps({"delimiter": "|", "streams": {"parts": {"mode": "replace"}}}))
    (tmp_path / "input").write_bytes(STREAM)
    env = {"TARGET_VALIDATED_DESTINATION_PATH": "e", "NAME": "t"}

    command(
        tmp_path,
        *["target-validated", "--config", "ENV", "-c", "a.yml", "--config", "b.json", "--input", "input"],
        env=env,
    )

    assert (tmp_path / "e" / "t.csv").read_text() == "id|quantity\n1|\n"


@pytest.mark.parametrize(
    "theirs",
    [
        {"destination_path": "lake", "delimiter": ",", "quotechar": '"', "disable_collection": True},
        {"output_path": "lake", "batch_size_rows": 5, "validate_records": False, "encoding": "utf-8"},
    ],
)
def test_configs_of_csv_targets(csv, theirs):
    csv.settings = theirs

    assert (csv.feed(STREAM).exit_code, csv.ids()) == (0, [1])


def test_configs_of_postgres_targets(postgres):
    parts, home = conninfo_to_dict(postgres.url), {"default_target_schema": postgres.schema}
    login = {key: parts[key] for key in ("host", "port", "user", "password")}
    configs = [
        login | home | {"database": parts["dbname"], "use_copy": True, "ssh_tunnel": {"enable": False}},
        home | {"sqlalchemy_url": postgres.url.replace("postgresql:", "postgresql+psycopg:")},
        login | {"dbname": parts["dbname"], "schema_mapping": {"shop": {"target_schema": postgres.schema}}},
    ]

    for number, postgres.settings in enumerate(configs):
        postgres.feed([schema(stream="shop-parts"), record({"id": number}, "shop-parts")])

    assert postgres.ids() == [0, 1, 2]


def forward(folder, messages, exit_code=0, **settings):
    config = {"forward_to": [sys.executable, "-c", OTHER_TARGET, str(exit_code)]} | settings
    (folder / "c.json").write_text(json.dumps(config))
    return recorded(folder, "target-validated", "-c", "c.json", stdin=encode(messages))


def test_other_target_gets_only_what_passed_and_its_state_is_ours(tmp_path):
    good = record({"id": 1, "quantity": 1}, time_extracted="2031-01-01T00:00:00Z")
    messages = [schema(key=["id"]), good, record({"id": 2}), b"noise\n", state({"n": 1})]

    run = forward(tmp_path, messages, on_invalid="quarantine", streams={"parts": NOT_NULL})

    assert list(map(loads, (tmp_path / "got").read_text().splitlines())) == [messages[0], good, messages[-1]]
    assert (run.state, run.counts) == ({"theirs": 1}, {"loaded": 1, "rejected": 1})


def test_other_target_does_not_start_unless_the_run_passes(tmp_path):
    run = forward(tmp_path, [schema(), record({"id": 1}), record({"id": 2, "quantity": 0})])

    assert (run.exit_code, (tmp_path / "got").exists()) == (1, False)


def test_other_targets_failure_is_ours(tmp_path):
    run = forward(tmp_path, [schema(), record({"id": 1})], exit_code=9)

    assert (run.exit_code, run.state, run.counts) == (4, None, {"withheld": 1})


@pytest.mark.parametrize(("choice", "fields"), [("keep", {"id": 1, "_extra": {"x": 2}}), ("drop", {"id": 1})])
def test_other_target_gets_no_undeclared_fields(tmp_path, choice, fields):
    forward(tmp_path, [schema(), record({"id": 1, "x": 2})], undeclared_fields=choice)

    announced, sent = map(loads, (tmp_path / "got").read_text().splitlines())
    assert sent["record"] == fields and fields.keys() <= announced["schema"]["properties"].keys()


def test_later_config_wins_under_another_targets_name_too(tmp_path):
    (tmp_path / "a.json").write_text('{"output_path": "old"}')
    (tmp_path / "b.json").write_text('{"destination_path": "new"}')

    command(tmp_path, "target-validated", "-c", "a.json", "-c", "b.json", stdin=STREAM)

    assert [path.parent.name for path in tmp_path.glob("*/*.csv")] == ["new"]


def test_config_that_is_nested_too_deep_is_refused(tmp_path):
    (tmp_path / "deep.json").write_text(f'{{"parameters": {{"a": {"[" * 3000}{"]" * 3000}}}}}')

    run = command(tmp_path, "target-validated", "--config", "deep.json")

    assert run.exit_code == 2 and "nested more than 300 levels" in run.stderr
