# pipefail is set in each recipe that has a pipe: macOS's make ignores .SHELLFLAGS.
SHELL := bash
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Hundreds of commands start, and each would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-integration lint bench api csv postgres docs lock
.PHONY: bench-sizes bench-spark bench-replication customers products supplier helpdesk providers flights rankings prices replication scheduled

demo: $(READY)  ## Load 200 items, some of them dirty, from a mock of its own into lake/
	@$(BIN)/python -m devtools.mock --items 200 --dirty 0.05 -- $(BIN)/python -m devtools.demo

test: $(READY)  ## A test that hangs fails, and shows its stack
	$(BIN)/pytest -q -n 3 --dist worksteal -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true

test-integration: $(READY)  ## Against real peers, each installed under .peers/
	$(BIN)/pytest -q -m integration

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

bench-sizes: $(READY)
	$(BIN)/python -m benchmarks.sizes

bench-spark: $(READY)
	$(BIN)/python -m benchmarks.spark $(ARGS)

bench-replication: $(READY)
	$(BIN)/python -m benchmarks.replication

api: $(READY)  ## The mock on port 5000, for the next two
	$(BIN)/mock-api $(ARGS)

csv: $(READY)
	set -o pipefail; $(BIN)/tap-diaper | $(BIN)/target-validated --config configs/csv.json

postgres: $(READY)  ## Into the database at DATABASE_URL
	set -o pipefail; $(BIN)/tap-diaper | $(BIN)/target-validated --config configs/postgres.json

customers: ENCODING := --encoding cp1252
customers products: $(READY)  ## A messy file into a right table
	set -o pipefail; cd examples/$@ && tap-file $(ENCODING) $@.csv | target-validated --config load.yml

supplier: $(READY)  ## Four weekly workbooks in, and their rejected rows back through a workbook
	examples/supplier/run.sh

helpdesk: $(READY)  ## A paged API with a token and a child resource, into Parquet
	HELPDESK_TOKEN=helpdesk-token-7 $(BIN)/python -m devtools.mock -- \
		sh -c 'cd examples/$@ && target-validated --config load.yml -- tap-rest --config tap.yml'

providers: $(READY)  ## Files, loads, dbt and a guarded publish; in DATABASE_URL, or a throwaway Postgres
	PATH="$$PATH:$$($(BIN)/python -m devtools.peers DBT)" \
		$(BIN)/python -m devtools.postgres validated run examples/providers/pipeline.yml

flights: $(READY)  ## Nine integrity checks, stored in Postgres
	$(BIN)/python -m devtools.postgres validated run examples/flights/pipeline.yml

rankings prices: $(READY)  ## Pipelines on DuckDB. With the spark extra in .venv: make prices ARGS="--spark local[2]"
	$(BIN)/python -m devtools.mock --items 2000 --dirty 0.01 -- validated run examples/$@/pipeline.yml $(ARGS)

replication: $(READY)  ## A database's log into a checked warehouse, through a real tap
	$(BIN)/python -m devtools.replication

scheduled: $(READY)  ## What the crontab line and the Airflow DAG run
	PROJECT=$(CURDIR) $(BIN)/python -m devtools.mock -- sh -c "$$(tail -1 examples/scheduling/crontab | cut -d ' ' -f 6-)"

docs: $(READY)
	$(BIN)/python -m devtools.docs

lock: $(READY)
	$(BIN)/uv pip compile -q --universal --python-version 3.15 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements-dev.txt $(ARGS)

$(READY): pyproject.toml requirements-dev.txt
	@echo "Setting up .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install -q --disable-pip-version-check --no-compile -r requirements-dev.txt -e .
	@touch $@
