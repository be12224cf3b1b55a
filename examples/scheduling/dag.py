"""Two Airflow DAGs, whose tasks fail when the data does. `validated` must be on the worker's PATH."""

import os
import shutil
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

EXAMPLES = Path(__file__).parents[1]
PIPELINE = os.environ.get("PIPELINE", str(EXAMPLES / "rankings" / "pipeline.yml"))
PRODUCTS = os.environ.get("PRODUCTS", str(EXAMPLES / "products"))
# singer-validated has an environment of its own, since Airflow needs a newer jsonschema than singer-python allows.
PYTHON = Path(shutil.which("validated")).resolve().with_name("python")

with DAG("validated_pipeline", schedule="0 6 * * *", max_active_runs=1):
    BashOperator(task_id="run", bash_command='validated run "$PIPELINE"', env={"PIPELINE": PIPELINE}, append_env=True)

with DAG("validated_load", schedule="0 6 * * *", max_active_runs=1):

    @task.external_python(python=str(PYTHON), expect_airflow=False)
    def load_products(folder):
        import os

        import validated

        os.chdir(folder)
        result = validated.load("products.csv", "products", "load.yml")
        print(result)
        return result.streams["products"].loaded

    load_products(PRODUCTS)
