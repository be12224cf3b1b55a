"""Postgres as people run it: constraints, defaults, roles, encodings and timeouts."""

import secrets
import uuid
from decimal import Decimal

import pytest
from harness import INTEGER, NUMBER, TEXT, PostgresTarget, encode, finished, record, rule, schema

QUARANTINE = {"on_invalid": "quarantine", "max_rejected_percent": 100}
FIELDS = {"id": INTEGER, "n": INTEGER, "name": TEXT}
TABLE = "create table parts (id int primary key, n int {}, name text)"


def rows(*quantities):
    return [{"id": id_, "n": n} for id_, n in enumerate(quantities, 1)]


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        (TABLE.format("check (n <> 7)"), "parts_n_check"),
        (TABLE.format("unique") + "; insert into parts values (0, 7)", "parts_n_key"),
        (
            "create table known as select 1 as n union select 3; create unique index on known (n);"
            + TABLE.format("references known (n) deferrable initially deferred"),
            "parts_n_fkey",
        ),
        (
            "create table parts (id int, n int) partition by range (n);"
            "create table low partition of parts for values from (0) to (5)",
            "no partition",
        ),
    ],
)
def test_row_that_the_table_refuses_is_a_rejected_record(postgres, tables, said):
    postgres.create(tables)
    before = postgres.ids()

    failed = postgres.run(rows(1, 7, 3), FIELDS)
    assert (failed.exit_code, failed.counts, postgres.ids()) == (1, {"rejected": 1, "withheld": 2}, before)

    run = postgres.load(rows(1, 7, 3, "bad"), FIELDS, **QUARANTINE)
    assert (postgres.ids(), sorted(run.rejected_lines), run.counts) == (
        [*before, 1, 3],
        [4, 6],
        {"loaded": 2, "rejected": 2},
    )
    assert "line 4 (id=2)" in run.stderr and said in run.stderr
    assert postgres.sql("select line from _validated_rejected order by 1") == [(4,), (6,)]


def test_refused_update_keeps_its_row_and_table_rules_see_what_remains(postgres):
    postgres.create(TABLE.format("check (n > 0)") + "; insert into parts values (1, 5), (2, 5)")
    two = {"expectations": [rule("table_row_count_to_equal", value=2)]}

    assert postgres.run(rows(-1, 2), FIELDS, stream=two, **QUARANTINE).exit_code == 1
    postgres.load(rows(-1, 2), FIELDS, stream={"mode": "replace"}, **QUARANTINE)

    assert postgres.column("n") == ["5", "2"]


def test_many_refusals_among_many_rows(postgres):
    postgres.create(TABLE.format("check (n % 70 <> 0)"))

    assert postgres.load(rows(*range(1, 5001)), FIELDS, **QUARANTINE).counts == {"loaded": 4929, "rejected": 71}


def test_child_before_its_parent_in_one_table_is_not_blamed(postgres):
    postgres.create(TABLE.format("references parts"))

    run = postgres.load(rows(4, 99, 2, None), FIELDS, **QUARANTINE)

    assert (postgres.ids(), run.rejected_lines) == ([1, 4], [4, 5])


def test_key_or_row_that_is_too_large(postgres):
    keys = [{"name": "a"}, {"name": secrets.token_hex(9000)}]
    wide = {f"c{number}": TEXT for number in range(400)}

    assert postgres.load(keys, {"name": TEXT}, key=["name"], **QUARANTINE).rejected_lines == [4]
    assert postgres.load(
        [dict.fromkeys(wide, "x" * 22), {"c0": "x"}], wide, key=(), stream={"table": "wide"}, **QUARANTINE
    ).rejected_lines == [3]


def test_infinity_is_stored_or_rejected_as_the_server_can(postgres):
    ((version,),) = postgres.sql("select current_setting('server_version_num')::int")

    run = postgres.load(
        [{"id": 1, "n": "-Infinity"}], {"id": INTEGER, "n": TEXT | {"format": "singer.decimal"}}, **QUARANTINE
    )

    assert run.counts == ({"loaded": 1} if version >= 140000 else {"rejected": 1})


def test_character_that_the_encoding_lacks(postgres):
    name = f"latin_{uuid.uuid4().hex}"
    postgres.sql(f"create database {name} template template0 encoding 'LATIN1' locale 'C'")
    latin = PostgresTarget(postgres.folder, f"{postgres.url.rpartition('/')[0]}/{name}")
    messages = [
        schema(FIELDS | {"more": {}}),
        record({"id": 1, "name": "é"}),
        record({"id": 2, "name": "Ł"}),
        record({"id": 3, "more": ["😀"]}),
    ]

    run = latin.feed([*messages, {"type": "STATE", "value": {"at": "Ł"}}], state_id="s", **QUARANTINE)

    assert (run.exit_code, latin.column("name"), run.rejected_lines) == (0, ["é"], [3, 4]), run.stderr
    assert (len(latin.rows("_validated_rejected")), latin.column("state", "_validated_state")) == (
        2,
        ['{"at":"\\u0141"}'],
    )
    postgres.sql(f"drop database {name} with (force)")


def test_generated_columns_are_the_databases_and_its_sequence_moves_on(postgres):
    postgres.create(
        "create table parts (id int generated always as identity primary key, n int,"
        " twice int not null generated always as (n * 2) stored)"
    )

    for n in (1, 2):
        postgres.load([{"id": 7, "n": n, "twice": None}], {"id": INTEGER, "n": INTEGER, "twice": NUMBER})
    postgres.sql("insert into parts (n) values (5)")

    assert postgres.sql("select * from parts order by 1") == [(7, 2, 4), (8, 5, 10)]


@pytest.mark.parametrize("stream", [{}, {"change_feed": True}, {"select": {"id": "id", "n": "n", "name": "name"}}])
def test_absent_field_takes_its_default_but_a_null_does_not(postgres, stream):
    postgres.create("create table parts (id int primary key, n int not null default 4, name text default 'new')")

    postgres.load([{"id": 1}, {"id": 2, "n": 1, "name": None}], FIELDS, stream=stream)
    assert postgres.sql("select * from parts order by 1") == [(1, 4, "new"), (2, 1, None)]

    postgres.load([{"id": 1}], FIELDS, stream=stream)
    assert postgres.sql("select * from parts where id = 1") == [(1, 4, "new" if "change_feed" in stream else None)]


def test_exact_double_and_two_dimensions_fit_a_peers_columns(postgres):
    postgres.create("create table parts (id int primary key, price float8, grid bigint[])")
    records = [
        {"id": 1, "price": Decimal.from_float(19.01), "grid": [[1, 2], [3, None]]},
        {"id": 2, "grid": [[1], [2, 3]]},
    ]

    run = postgres.load(records, {"id": INTEGER, "price": NUMBER, "grid": {"type": "array"}}, **QUARANTINE)

    assert (postgres.sql("select price, grid from parts"), run.rejected_lines) == ([(19.01, [[1, 2], [3, None]])], [4])


def test_parents_are_written_before_children_and_emptied_after(postgres):
    postgres.create("create table shops (id int primary key);" + TABLE.format("references shops"))

    for id_ in (7, 8):
        messages = finished(
            schema(FIELDS), record({"id": 1, "n": id_}), schema(stream="shops"), record({"id": id_}, "shops")
        )
        assert postgres.feed(messages, streams={"*": {"mode": "replace"}}).exit_code == 0


@pytest.mark.parametrize("is_known_at_first", [True, False])
def test_second_role_loads_into_the_same_schema(postgres, is_known_at_first):
    first, second = (f"{postgres.schema}_{name}" for name in ("first", "second"))
    allow = f"grant usage, create on schema {postgres.schema} to {{}}".format
    postgres.create(f"create role {first} login password 'p'; create role {second} login password 'p'; {allow(first)}")
    postgres.sql(allow(second if is_known_at_first else first))

    for role in (first, second, first, second):
        run = postgres.load(
            rows(1, "bad"), FIELDS, user=role, password="p", stream={"table": role}, state_id=role, **QUARANTINE
        )
        postgres.sql(allow(second))

    assert (run.stderr.count("afresh"), len(postgres.rows("_validated_rejected"))) == (0, 4 if is_known_at_first else 2)
    postgres.sql(f"drop schema {postgres.schema} cascade; drop role {first}, {second}")


def test_widening_under_a_view_names_it(postgres):
    postgres.load(rows(1), FIELDS)
    postgres.sql("create view sold as select n from parts")

    run = postgres.run([{"id": 1, "n": 1.5}], FIELDS | {"n": NUMBER})

    assert run.exit_code == 4 and f'{postgres.schema}.sold" reads it' in run.stderr


def test_tap_that_is_slower_than_the_idle_timeout(own_database):
    if not own_database.sql("select 1 from pg_settings where name = 'idle_session_timeout'"):
        pytest.skip("Postgres 13 has no such timeout")
    own_database.sql(f"alter database {own_database.url.rpartition('/')[2]} set idle_session_timeout = 500")
    (own_database.folder / "sent").write_bytes(encode([schema(), record({"id": 1})]))

    assert own_database.feed(b"", ["--", "sh", "-c", "cat sent; sleep 1"]).exit_code == 0
