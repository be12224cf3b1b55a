"""An Airflow DAG with one task, which fails when the data does. `validated` must be on the worker's PATH."""

import os
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

PIPELINE = os.environ.get("PIPELINE", str(Path(__file__).parents[1] / "rankings" / "pipeline.yml"))

with DAG("validated_pipeline", schedule="0 6 * * *", max_active_runs=1):
    BashOperator(task_id="run", bash_command='validated run "$PIPELINE"', env={"PIPELINE": PIPELINE}, append_env=True)
