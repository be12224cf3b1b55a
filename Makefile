# pipefail is set in each recipe that has a pipe: macOS's make ignores .SHELLFLAGS.
SHELL := bash
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-integration lint bench api csv postgres docs lock

demo: $(READY)  ## Load 200 items, some of them dirty, from a mock of its own into lake/
	@$(BIN)/python -m devtools.mock --items 200 --dirty 0.05 -- $(BIN)/python -m devtools.demo

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4

test-integration: $(READY)  ## Against real peers, each installed under .peers/
	$(BIN)/pytest -q -m integration

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

api: $(READY)  ## The mock on port 5000, for the next two
	$(BIN)/mock-api $(ARGS)

csv: $(READY)
	set -o pipefail; $(BIN)/tap-diaper | $(BIN)/target-validated --config configs/csv.json

postgres: $(READY)  ## Into the database at DATABASE_URL
	set -o pipefail; $(BIN)/tap-diaper | $(BIN)/target-validated --config configs/postgres.json

docs: $(READY)
	$(BIN)/python -m devtools.docs

lock: $(READY)
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements-dev.txt $(ARGS)

$(READY): pyproject.toml requirements-dev.txt
	@echo "Setting up .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install -q --disable-pip-version-check -r requirements-dev.txt -e .
	@touch $@
