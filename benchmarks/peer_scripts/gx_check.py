"""A suite on a CSV file, with Great Expectations on pandas: gx_check.py FILE SUITE"""

import json
import sys
from pathlib import Path

import great_expectations as gx

batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_csv(sys.argv[1])
sys.exit(not batch.validate(gx.ExpectationSuite(**json.loads(Path(sys.argv[2]).read_text()))).success)
