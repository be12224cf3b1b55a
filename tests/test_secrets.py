"""No password, and no value that was to stay private, in anything that we print or keep."""

import os

import pytest
from harness import INTEGER, TEXT, command, pipeline, recorded, rule

from validated.base.masking import LogMask, masked

pytestmark = pytest.mark.usefixtures("fresh_processes")

SECRET = "hunter2x"
URL = f"postgresql://app:{SECRET}@127.0.0.1:1"


def files_with(folder, text):
    return sorted(
        path.name
        for path in folder.rglob("*")
        if text in path.name or (path.is_file() and path.parent != folder and text.encode() in path.read_bytes())
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no file postgresql://app:pw@db/shop.", "no file postgresql://app:***@db/shop."),
        ("postgresql:/app:p@s/s@db", "postgresql:/app:***@db"),
        ("mysql://app@eu:a-long-passw...", "mysql://app@eu:***..."),
        ("host=db password='a b' user=app", "host=db password=*** user=app"),
        ("GET /items?api_key=k1", "GET /items?api_key=***"),
        ('{"client_secret": "a b", "n": 1}', '{"client_secret": ***, "n": 1}'),
        ("tap --db-password pw --user app", "tap --db-password *** --user app"),
        ("['tap', '--token', 'pw']", "['tap', '--token', ***]"),
        ("Bearer eyJ0eXA", "Bearer ***"),
    ],
)
def test_secret_is_masked(text, shown):
    assert (masked(text), LogMask([])(text)) == (shown, shown)


@pytest.mark.parametrize(
    "text", ["token: published 3 of 3", "Bearer bonds", "http://db:5000/a@b", "tokens=500", "where token == 'a'"]
)
def test_our_own_words_stay(text):
    assert masked(text) == text


@pytest.mark.parametrize("line", ["curl -u bob:{}", "Cookie: a=1; session={}", "GET /?key={}", "DB_PASS={}", "pwd={}"])
def test_log_keeps_no_secret_of_these_forms(line):
    assert SECRET not in LogMask([])(line.format(SECRET))


def test_log_mask_knows_more_forms_and_the_secrets_that_were_given():
    mask = LogMask([URL, "PGPASSWORD=postgres", "API_TOKEN=t0ps3cret"])
    lines = [
        "Authorization: Basic YTpi",
        "X-Api-Key: k",
        "Bearer abc",
        "https://tok@git",
        f"{SECRET} t0ps3cret postgres",
    ]

    assert list(map(mask, lines)) == [
        "Authorization: Basic ***",
        "X-Api-Key: ***",
        "Bearer ***",
        "https://***@git",
        "*** *** postgres",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        ["validated", "check", URL, "--suite", "suite.yml"],
        ["validated", "check", f"host=db password={SECRET}", "--suite", "suite.yml"],
        ["validated", "check", "parts.csv", "--suite", URL],
        ["validated", "check", "parts.csv", URL, "--suite", "suite.yml"],
        ["validated", "run", URL],
        ["validated", "suggest", URL],
        ["target-validated", "--config", URL],
        ["target-validated", "--config", "wrong.yml"],
        ["target-validated", URL],
        ["tap-diaper", "--config", URL],
    ],
    ids=range(10),
)
def test_database_url_in_the_wrong_place(tmp_path, arguments):
    (tmp_path / "suite.yml").write_text("expectations: []")
    (tmp_path / "parts.csv").write_text("id\n1\n")
    (tmp_path / "wrong.yml").write_text(f"destination_path: {URL}")

    run = command(tmp_path, *arguments)

    assert run.exit_code in (2, 3) and SECRET not in run.stderr + run.stdout
    assert files_with(tmp_path, SECRET) == []


def test_step_log_and_pages_keep_no_secret(tmp_path):
    script = 'echo "$0 $1"; echo "api_key=$1"; echo "Authorization: Bearer $1"; echo "denied for $1"; exit 1'
    steps = {
        "tell": {"command": ["sh", "-c", script, "--password", SECRET]},
        "look": {"check": f"select * from '{URL}'", "suite": [rule("table_row_count_to_equal", value=1)]},
    }

    run = pipeline(tmp_path, steps)

    assert run.result["steps"]["tell"]["log_tail"].count("***") == 4
    assert files_with(tmp_path, SECRET) == [] and SECRET not in run.stderr + str(run.result)


def test_triggers_message_follows_show_values(postgres):
    properties = {"id": INTEGER, "v": TEXT}
    postgres.load([{"id": 1}], properties)
    postgres.sql(
        "create function refuse() returns trigger language plpgsql"
        " as $$ begin raise 'bad %', new.v using errcode = 'check_violation'; end $$;"
        "create trigger refuse before insert on parts for each row execute function refuse()"
    )

    hidden = postgres.run([{"id": 2, "v": SECRET}], properties, show_values=False)
    assert (hidden.exit_code, files_with(postgres.folder, SECRET)) == (4, []) and SECRET not in hidden.stderr

    assert f"bad {SECRET}" in postgres.run([{"id": 2, "v": SECRET}], properties).stderr


@pytest.mark.parametrize("closed", [[1], [0, 1], [0, 1, 2]])
def test_state_goes_nowhere_else_when_stdout_is_closed(target, closed):
    (target.folder / "sent").write_text(f'{{"type": "STATE", "value": "{SECRET}"}}\n')
    arguments = ["target-validated", "--config", target.config(), "--input", "sent"]

    run = recorded(target.folder, *arguments, preexec_fn=lambda: list(map(os.close, closed)))

    assert (run.exit_code, files_with(target.folder, SECRET)) == (4, [])
    assert "the state could not be printed" in run.result["error"]


def returning(query):
    return {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": query}}


def test_rules_sql_reads_no_file(csv):
    (csv.folder / "key.csv").write_text(f"v\n{SECRET}\n")
    rules = [
        returning("select content from read_text('key.csv')"),
        returning("from 'key.csv'"),
        returning("from key.csv"),
        returning("from (summarize 'key.csv')"),
        returning("from query('from ''key.csv''')"),
        returning('from (with "key.csv" as (select 1) from "key.csv"), \'key.csv\''),
        returning("pivot 'key.csv' on v"),
        returning("select 1) as t; select * from (from 'key.csv'"),
        rule("rows_to_meet_condition", condition="cast((select v from read_csv('key.csv')) as integer) > 0"),
        returning("with n as (from range(3), unnest([1]) as u) select id from {batch}, n where id < 0"),
    ]

    run = csv.run([{"id": 1}], stream={"expectations": rules})

    assert [verdict["exception_info"]["raised_exception"] for verdict in run.verdicts] == [True] * 9 + [False]
    assert files_with(csv.folder, SECRET) == [] and "may read tables only, and this has read_text" in run.stderr


def test_rules_sql_reads_no_file_of_the_database_server(postgres):
    rules = [
        returning("select pg_read_file('PG_VERSION')"),
        returning("select query_to_xml('select 1', true, true, '')"),
    ]

    run = pipeline(postgres.folder, {"look": {"check": "select 1", "suite": rules}}, **postgres.settings)

    assert run.stderr.count("may read tables only") == 2


@pytest.mark.parametrize("option", [["--config", "tap.json"], ["--config=tap.json"]])
def test_secret_in_a_taps_config_is_masked_in_its_log(csv, option):
    (csv.folder / "tap.json").write_text('{"password": "hunter2-hunter2"}')

    run = csv.feed(b"", ["--", "sh", "-c", "cut -d'\"' -f4 tap.json >&2; exit 1", "tap", *option])

    assert run.result["tap_log"] == "***\n" and "hunter2" not in run.stderr
