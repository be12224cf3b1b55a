import csv
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, example, recorded, reference

from devtools import peers, postgres
from devtools.mock import mock_api

pytestmark = pytest.mark.integration

PUBLISHED = "select state_name, count_providers::text from prod_count_providers_by_state"


def run_providers(database):
    path = f"{peers.environment()['PATH']}{os.pathsep}{Path(peers.DBT.path()).parent}"
    return recorded(
        database.folder, "validated", "run", "pipeline.yml", env=postgres.variables(database.url) | {"PATH": path}
    )


def test_providers(own_database):
    example(own_database.folder, "providers")

    assert run_providers(own_database).exit_code == 0
    assert sorted(own_database.sql(PUBLISHED)) == [("Maine", "1"), ("Ohio", "2"), ("Utah", "1")]


def test_providers_on_the_real_files_and_with_a_left_join(own_database):
    folder, real = own_database.folder, reference("data", "providers")
    example(folder, "providers")
    for path in real.iterdir():
        shutil.copy(path, folder / ("suites" if path.suffix == ".json" else ""))
    with (real / "count_providers_by_state_expected.csv").open() as file:
        expected = set(map(tuple, list(csv.reader(file))[1:]))

    run = run_providers(own_database)

    passed = [
        stream["validation"]["statistics"]["successful_expectations"]
        for step in run.result["steps"].values()
        for stream in step["streams"].values()
        if step["kind"] != "tap"
    ]
    assert (run.exit_code, passed, len(expected)) == (0, [6, 5, 3, 3], 57) and set(
        own_database.sql(PUBLISHED)
    ) == expected

    model = folder / "dbt/models/count_providers_by_state.sql"
    model.write_text(model.read_text().replace("inner join", "left join"))
    run = run_providers(own_database)

    assert (run.exit_code, run.statuses["prod_count_providers_by_state"]) == (1, "failed")
    assert set(own_database.sql(PUBLISHED)) == expected


def test_airflow_task_fails_when_the_data_does(tmp_path):
    example(tmp_path, "rankings")
    environment = peers.environment() | {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "examples/scheduling"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "PIPELINE": str(tmp_path / "pipeline.yml"),
        "PRODUCTS": str(tmp_path / "products"),
    }
    subprocess.run([peers.AIRFLOW.path(), "db", "migrate"], env=environment, check=True, capture_output=True)

    def dag_run(dirty):
        with mock_api("--items", 100, "--dirty", dirty) as url:
            test = [peers.AIRFLOW.path(), "dags", "test", "validated_pipeline"]
            return subprocess.run(test, env=environment | {"TAP_DIAPER_API_URL": url}, capture_output=True, text=True)

    bad, good = dag_run(0.9), dag_run(0)

    assert (bad.returncode, good.returncode) == (1, 0), good.stdout[-3000:]
    assert "failed their checks" in bad.stdout + bad.stderr

    example(tmp_path / "products", "products")
    subprocess.run(
        [peers.AIRFLOW.path(), "dags", "test", "validated_load"], env=environment, check=True, capture_output=True
    )
    assert len((tmp_path / "products/lake/products.csv").read_text().splitlines()) == 4
