"""A `sql` step replaces only a table that a `sql` step made."""

import shutil

import pytest
from harness import encode, pipeline, read_parquet, rule, schema, wait_until

HELD_LOCKS = """select 1 from pg_locks join pg_database on oid = database
    where locktype = 'advisory' and datname = current_database()"""


def build(folder, id_=7, **settings):
    (folder / "parts.sql").write_text(f"select {id_}::bigint as id")
    return pipeline(folder, {"parts": {"sql": "parts.sql"}}, **settings)


def made_by_hand(postgres):
    postgres.create("create table parts (id bigint); insert into parts values (1)")


def loaded(postgres):
    postgres.load([{"id": 1}])


def checked_by_a_step_of_its_name(postgres):
    made_by_hand(postgres)
    steps = {"parts": {"check": "parts", "suite": [rule("table_row_count_to_equal", value=1)]}}
    assert pipeline(postgres.folder, steps, **postgres.settings).exit_code == 0


def made_anew(postgres):
    build(postgres.folder, **postgres.settings)
    postgres.sql("drop table parts")
    made_by_hand(postgres)


def loaded_into_later(postgres):
    build(postgres.folder, 1, **postgres.settings)
    loaded(postgres)


@pytest.mark.parametrize("make", [made_by_hand, loaded, checked_by_a_step_of_its_name, made_anew, loaded_into_later])
def test_other_postgres_table_is_refused(postgres, make):
    make(postgres)

    run = build(postgres.folder, **postgres.settings)

    assert (run.exit_code, postgres.ids()) == (2, [1]) and "Rename the step" in run.stderr


def test_postgres_table_from_before_the_list_of_steps_is_replaced(postgres):
    build(postgres.folder, 1, **postgres.settings)
    postgres.sql("drop table _validated_steps")

    assert (build(postgres.folder, **postgres.settings).exit_code, postgres.ids()) == (0, [7])


@pytest.mark.parametrize(
    ("lost", "outcome"),
    [(["runs"], (0, [(7,)])), (["tables/.validated"], (0, [(7,)])), (["runs", "tables/.validated"], (2, [(1,)]))],
)
def test_parquet_file_is_replaced_only_if_its_folder_or_a_run_says_that_a_step_made_it(tmp_path, lost, outcome):
    build(tmp_path, 1)
    for trace in lost:
        shutil.rmtree(tmp_path / trace)

    assert (build(tmp_path).exit_code, read_parquet(tmp_path / "tables/parts.parquet")) == outcome


@pytest.mark.parametrize(("folder", "output_path"), [("a", "lake"), ("b", "tables")])
def test_step_of_the_same_name_that_built_elsewhere_gives_no_right_to_a_file(tmp_path, folder, output_path):
    (tmp_path / "a").mkdir()
    (file := tmp_path / folder / output_path / "parts.parquet").parent.mkdir(parents=True)
    file.write_text("mine")
    build(tmp_path / "a", runs_path="../runs")

    run = build(tmp_path / folder, runs_path="../runs", output_path=output_path)

    assert (run.exit_code, file.read_bytes()) == (2, b"mine")


def test_step_waits_for_a_load_that_has_claimed_its_table(postgres):
    with postgres.start() as load:
        load.stdin.write(encode([schema()]))
        load.stdin.flush()
        wait_until(lambda: postgres.sql(HELD_LOCKS))

        run = build(postgres.folder, lock_wait=0, **postgres.settings)

    assert (run.exit_code, postgres.ids()) == (4, []) and "Another run is still using the table" in run.stderr
