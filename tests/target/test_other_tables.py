"""Postgres tables that other people made: what we leave alone, and what we refuse."""

import pytest
from harness import INTEGER, TEXT, finished, record, schema

PLAIN = "create table parts (id int primary key, _sdc_table_version bigint);"
PARTITIONED = (
    "create table parts (id int primary key, _sdc_table_version bigint) partition by range (id);"
    "create table low partition of parts for values from (0) to (9);"
)
ROWS = "insert into parts values (1, 1), (2, 1);"
DELETING = [{"stream": {"mode": "replace"}}, {"hard_delete": True}]


def copy(*records, stream="parts", properties=None):
    return [
        schema(properties or {"id": INTEGER}, stream=stream),
        *(record(fields, stream, version=2) for fields in records),
        {"type": "ACTIVATE_VERSION", "stream": stream, "version": 2},
    ]


@pytest.mark.parametrize("settings", DELETING, ids=["replace", "hard_delete"])
@pytest.mark.parametrize(
    "tables",
    [
        f"{PLAIN} create table notes (id int references parts on delete cascade);",
        f"{PLAIN} create table notes (id int references parts on delete set null);",
        f"{PARTITIONED} create table notes (id int references low on delete cascade);",
        f"{PLAIN} create table notes (_sdc_table_version bigint default 1) inherits (parts);",
        f"{PLAIN} create table notes (id int); create function follow() returns trigger language plpgsql"
        " set search_path from current as 'begin delete from notes; return old; end';"
        " create trigger follow after delete on parts for each row execute function follow();",
    ],
    ids=["cascade", "set null", "partition", "inheritance", "trigger"],
)
def test_delete_that_would_reach_another_table_is_refused(postgres, tables, settings):
    postgres.create(f"{tables} {ROWS} insert into notes values (1)")

    run = postgres.feed(copy({"id": 2}), **settings)

    assert (run.exit_code, postgres.ids("notes")) == (2, [1]) and "notes" in run.stderr


def test_hard_delete_of_rows_that_nothing_refers_to(postgres):
    notes = "create table notes (id int references parts on delete cascade); insert into notes values (2)"
    postgres.create(f"{PARTITIONED} {ROWS} {notes}")

    postgres.feed(copy({"id": 2}), hard_delete=True)

    assert (postgres.ids(), postgres.ids("notes")) == ([2], [2])


def test_delete_that_would_reach_live_rows_of_the_same_table_is_refused(postgres):
    postgres.create(f"{PLAIN} {ROWS} alter table parts add parent int default 1 references parts on delete cascade")

    assert (postgres.feed(copy({"id": 2}), hard_delete=True).exit_code, postgres.ids()) == (2, [1, 2])


@pytest.mark.parametrize(
    "settings", [{"streams": {name: {"mode": "replace"} for name in ("parts", "notes")}}, {"hard_delete": True}]
)
def test_delete_may_reach_a_table_of_the_same_run(postgres, settings):
    notes = "create table notes (id int references parts on delete cascade); insert into notes values (1)"
    postgres.create(f"{PLAIN} {ROWS} {notes}")

    run = postgres.feed([*copy({"id": 2}), *copy({"id": 2}, stream="notes")], **settings)

    assert (run.exit_code, postgres.ids(), postgres.ids("notes")) == (0, [2], [2])


@pytest.mark.parametrize(
    ("sent", "settings"),
    [({"id": 1, "v": "new"}, {}), ({"id": 3}, {}), ({"id": 3}, {"hard_delete": True})],
    ids=["update", "mark", "delete"],
)
def test_write_that_a_policy_swallows_fails_the_run(postgres, sent, settings):
    role = postgres.schema
    postgres.create(
        f"""{PLAIN} alter table parts add v text, add _sdc_deleted_at timestamptz; insert into parts values (1, 1);
        create role {role} login password 'p'; grant all on schema {role} to {role}; grant all on parts to {role};
        alter table parts enable row level security;
        create policy seeing on parts for select using (true);
        create policy adding on parts for insert with check (true)"""
    )

    run = postgres.feed(copy(sent, properties={"id": INTEGER, "v": TEXT}), user=role, password="p", **settings)

    assert (run.exit_code, postgres.ids(), postgres.column("v")) == (4, [1], [None]) and "policies" in run.stderr
    postgres.sql(f"drop owned by {role}; drop role {role}")


def test_state_that_a_trigger_swallows_fails_the_run(postgres):
    postgres.load([{"id": 1}], state_id="s")
    postgres.sql(
        "create function swallow() returns trigger language plpgsql as 'begin return null; end';"
        "create trigger swallow before update on _validated_state for each row execute function swallow()"
    )

    assert (postgres.run([{"id": 2}], state_id="s").exit_code, postgres.ids()) == (4, [1])


def test_shortened_name_that_meets_an_unrelated_table_needs_table(postgres):
    postgres.create("create table users (id int primary key, name text); insert into users values (1, 'real')")

    def load(*names, **settings):
        properties = {"id": INTEGER} | dict.fromkeys(names, TEXT)
        return postgres.feed(
            finished(schema(properties, stream="test-users"), record({"id": 2}, "test-users")), **settings
        )

    refused = load("browser", "passed")

    assert (refused.exit_code, list(postgres.types("users"))) == (2, ["id", "name"]) and '"table"' in refused.stderr
    assert load("browser", "passed", streams={"users": {"table": "users"}}).exit_code == 0
