"""Runs in Great Expectations' environment: adds its answers to the cases on stdin, or loads a suite file."""

import json
import sys

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

DTYPES = {"integer": "float64", "number": "float64", "string": "str"}
COMPARED = ["element_count", "missing_count", "unexpected_count", "unexpected_percent", "observed_value"]

context = gx.get_context(mode="ephemeral")
context.variables.progress_bars = ProgressBarsConfig(globally=False)
definition = context.data_sources.add_pandas("p").add_dataframe_asset("a").add_batch_definition_whole_dataframe("b")


def batch_of(case):
    if "file" in case:
        return definition.get_batch({"dataframe": pd.read_csv(case["file"])})
    types = {name: DTYPES[rule["type"][0]] for name, rule in case["schema"]["properties"].items()}
    return definition.get_batch({"dataframe": pd.DataFrame(case["records"], columns=list(types)).astype(types)})


def answer(case):
    if "suite" in case:
        return case | {"success": batch_of(case).validate(gx.ExpectationSuite(**case["suite"])).success}
    found = batch_of(case).validate(ExpectationConfiguration(**case["expectation"]).to_domain_obj()).to_json_dict()
    result = {key: found["result"][key] for key in COMPARED if key in found["result"]}
    if "partial_unexpected_index_list" in found["result"]:
        result["partial_unexpected_index_list"] = found["result"]["partial_unexpected_index_list"]
    return case | {"success": found["success"], "result": result}


json.dump(list(map(answer, json.load(sys.stdin))), sys.stdout)
