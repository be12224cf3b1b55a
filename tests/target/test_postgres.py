"""What is particular to Postgres: tables that users made, readers, roles and TLS."""

import subprocess
from decimal import Decimal

import pytest
from harness import DATE_TIME, INTEGER, NUMBER, TEXT, encode, finished, loads, record, schema, wait_until

from devtools.postgres import PASSWORD, server

LENIENT = {"on_invalid": "quarantine", "max_rejected_percent": 100}


@pytest.mark.parametrize(
    ("type_", "rule", "fits", "stored", "misfits"),
    [
        ("varchar(2)", TEXT, "NL", "NL", ["NLD", "NL "]),
        ("smallint", NUMBER, Decimal("7.0"), "7", [40000, Decimal("1.5")]),
        ("numeric(5, 2)", NUMBER, Decimal("1.5"), "1.50", [Decimal("1.005"), 1000]),
        ("real", NUMBER, Decimal("0.1"), "0.1", [Decimal("0.123456789012")]),
        ("integer", TEXT, "12", "12", ["twelve", "", "012"]),
        ("date", DATE_TIME, "2031-01-01T00:00:00Z", "2031-01-01", ["2031-01-01T10:00:00Z"]),
        ("timestamp(0)", DATE_TIME, "2031-01-01T01:00:00+01:00", "2031-01-01T00:00:00", ["2031-01-01T00:00:00.5Z"]),
        ("text not null", TEXT, "", "", [None]),
        ("uuid", TEXT, "0" * 32, "00000000-0000-0000-0000-000000000000", ["x"]),
        ("bigint[]", {"type": "array"}, [1, None], "[1, null]", [["x"]]),
        ("mood", TEXT, "glad", "glad", ["sad"]),
    ],
)
def test_users_column_keeps_its_type_and_rejects_what_does_not_fit(postgres, type_, rule, fits, stored, misfits):
    postgres.create(f"create type mood as enum ('glad'); create table parts (id int primary key, v {type_})")
    before = postgres.types()
    records = [{"id": number, "v": value} for number, value in enumerate([fits, *misfits])]

    run = postgres.load(records, {"id": INTEGER, "v": rule}, **LENIENT)

    assert (postgres.column("v"), postgres.types()) == ([stored], before)
    assert [message["errors"][0]["field"] for message in run.rejected] == ["v"] * len(misfits)


@pytest.mark.parametrize(
    ("mode", "quantities"),
    [("append", ["1", "2", "2"]), ("upsert", ["2", "2"]), ("insert_ignore", ["1", "2"]), ("replace", ["2", "2"])],
)
def test_every_mode_into_a_users_table_with_no_index(postgres, mode, quantities):
    postgres.create(
        "create table parts (note text default 'n', quantity int, id int); insert into parts values ('n',1,1)"
    )

    postgres.load([{"id": 1, "quantity": 2}, {"id": 2, "quantity": 2}], stream={"mode": mode})

    assert postgres.column("quantity") == quantities
    assert set(postgres.column("note")) == {"n"}


def test_replace_keeps_grants_indexes_and_views_and_never_shows_an_empty_table(postgres):
    postgres.load([{"id": 1}])
    postgres.sql(
        """grant select on parts to public; create index mine on parts (quantity); create view seen as table parts;
        create function pause() returns trigger language plpgsql
            as 'begin perform pg_advisory_lock(7); return null; end';
        create trigger pause before insert on parts execute function pause()"""
    )
    with postgres.connect() as holder, postgres.start(stream={"mode": "replace"}) as process:
        holder.execute("select pg_advisory_lock(7)")
        process.stdin.write(encode(finished(schema(), record({"id": 2}))))
        process.stdin.close()
        wait_until(lambda: postgres.sql("select 1 from pg_locks where objid = 7 and not granted"))
        midway = postgres.ids("seen")
        holder.close()
        assert process.wait() == 0

    assert (midway, postgres.ids("seen")) == ([1], [2])
    assert postgres.sql("select has_table_privilege('public', 'parts', 'select'), to_regclass('mine')::text") == [
        (True, "mine")
    ]


def test_widening_that_postgres_refuses_names_the_column_and_both_types(postgres):
    postgres.load([{"id": 1, "quantity": 1}])
    postgres.sql("create view seen as table parts")

    run = postgres.run([{"id": 2, "quantity": "many"}], {"id": INTEGER, "quantity": TEXT})

    assert (run.exit_code, postgres.ids()) == (4, [1])
    assert all(word in run.stderr for word in ('"quantity"', "bigint", "text"))


def test_role_that_owns_only_its_schema_is_enough(postgres):
    role = postgres.schema
    postgres.sql(f"create role {role} login password 'p'; create schema {role} authorization {role}")

    for _ in range(2):
        postgres.load([{"id": 1}, {"id": 2, "quantity": 0}], user=role, password="p", state_id="s", **LENIENT)

    assert postgres.tables(own=True) == {"_validated_tables", "_validated_state", "_validated_rejected"}
    postgres.sql(f"drop owned by {role}; drop role {role}")


def test_rejected_records_are_stored_with_the_rows(postgres):
    run = postgres.load([{"id": 1}, {"id": 2, "v": "\0"}], {"id": INTEGER, "v": TEXT}, **LENIENT)

    ((run_id, line, message),) = postgres.sql("select run_id, line, message from _validated_rejected")
    assert (run_id, line, loads(message)) == (run.result["run_id"], 4, run.rejected[0])


def test_tls_settings_of_other_targets(csv):
    key, certificate = csv.folder / "key", csv.folder / "certificate"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = {"server.key": key.read_text(), "server.crt": certificate.read_text()}

    with server({"ssl": "on"}, files | {"pg_hba.conf": "hostssl all all 127.0.0.1/32 md5"}) as url:
        port = url.rpartition(":")[2].partition("/")[0]
        csv.settings = {"host": "127.0.0.1", "port": port, "user": "postgres", "password": PASSWORD}
        trusted = csv.run(
            [{"id": 1}], database="postgres", ssl_enable=True, ssl_certificate_authority=files["server.crt"]
        )
        unverified = csv.run([{"id": 1}], database="postgres", ssl_enable=True, env={"HOME": str(csv.folder)})
        required = csv.run([{"id": 1}], dbname="postgres", ssl="true")
        stricter = csv.run([{"id": 1}], ssl=True, ssl_options={"sslmode": "verify-full"}, env={"HOME": str(csv.folder)})

    assert (trusted.exit_code, unverified.exit_code, required.exit_code, stricter.exit_code) == (0, 4, 0, 4)


def test_keys_are_compared_in_the_columns_type(postgres):
    postgres.create("create table parts (k uuid, v text)")

    postgres.load([{"k": "a" * 32, "v": "old"}, {"k": "A" * 32, "v": "new"}], {"k": TEXT, "v": TEXT}, ["k"])

    assert postgres.column("v") == ["new"]


def test_keys_that_postgres_could_not_tell_apart_are_rejected(postgres):
    records = [{"at": f"2031-01-01T00:00:0{second}Z"} for second in ("0.0000001", "0.0000002", "1.0000001")]

    assert postgres.load(records, {"at": DATE_TIME}, ["at"], **LENIENT).rejected_lines == [3, 4]


def test_key_is_not_widened_into_text_that_would_no_longer_match(postgres):
    postgres.load([{"k": "007"}], {"k": TEXT | {"format": "singer.decimal"}}, ["k"])

    assert postgres.run([{"k": "007"}], {"k": TEXT}, ["k"]).exit_code == 3


@pytest.mark.parametrize("event", ["insert", "update"])
def test_row_that_a_trigger_swallows_is_not_counted_as_loaded(postgres, event):
    postgres.load([{"id": 1}])
    postgres.sql(
        "create function swallow() returns trigger language plpgsql as 'begin return null; end';"
        f"create trigger swallow before {event} on parts for each row execute function swallow()"
    )

    run = postgres.run([{"id": 1, "quantity": 5}, {"id": 2}])

    assert run.exit_code == 4 and "took 0 of 1 rows" in run.stderr


def test_wait_for_a_reader_is_bounded(postgres):
    postgres.load([{"id": 1}])
    with postgres.connect() as reader:
        reader.execute("begin; select * from parts")

        run = postgres.run([{"id": 2}], {"id": INTEGER, "new": TEXT}, lock_wait=0.2)

    assert run.exit_code == 4 and "Another transaction holds the table" in run.stderr


def test_delete_finds_its_row_by_the_index_and_only_by_an_equal_key(postgres):
    postgres.create("create table parts (id int primary key); insert into parts select generate_series(1, 20000)")
    postgres.sql("analyze parts")
    gone = [{"id": id_, "_sdc_deleted_at": "2031-01-14T08:00:00Z"} for id_ in (7, Decimal("8.5"), 10**30)]
    properties = {"id": NUMBER, "_sdc_deleted_at": DATE_TIME}

    postgres.load(gone, properties, stream={"change_feed": True}, hard_delete=True, **LENIENT)

    counts = "select seq_tup_read from pg_stat_user_tables where relid = 'parts'::regclass and n_tup_del = 1"
    assert wait_until(lambda: postgres.sql(counts), 15)[0][0] < 20000
    assert postgres.sql("select id from parts where id between 7 and 9 order by 1") == [(8,), (9,)]
