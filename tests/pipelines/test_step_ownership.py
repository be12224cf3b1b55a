"""A `sql` step replaces only a table that a `sql` step made."""

import shutil

import duckdb
import pytest
from harness import pipeline, read_parquet, rule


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


def test_parquet_file_is_replaced_only_if_it_is_marked_or_a_run_published_it(tmp_path):
    path = tmp_path / "tables/parts.parquet"

    def build_over_an_unmarked_file():
        duckdb.sql(f"copy (select 1 as id) to '{path}'")
        return build(tmp_path).exit_code, read_parquet(path)

    build(tmp_path, 2)
    shutil.rmtree(tmp_path / "runs")
    assert build(tmp_path, 3).exit_code == 0
    assert build_over_an_unmarked_file() == (0, [(7,)])
    shutil.rmtree(tmp_path / "runs")
    assert build_over_an_unmarked_file() == (2, [(1,)])
