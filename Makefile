PYTHON ?= python3
STUDIES ?= benchmarks/kernels
BIN := .venv/bin
NODE_BIN := .tools/node/node_modules/.bin
READY := .venv/.installed
READY_FOR_DEMO := .venv/.installed-for-demo
# In the order of their folders, the long Airflow tests start first and not last. Many tests wait
# for a scheduler's next tick, so there are more workers than two cores.
PYTEST := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder
INSTALL := .ci/install-packages .venv --editable .

# Nothing is compiled at installation, so each of many short processes would compile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo serve test test-fast lint lint-scripts

setup: $(READY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("scalewatch needs Python 3.11 or newer; name one, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# pip fetches torch, since its settings are where people choose a build without CUDA.
$(READY): pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --no-deps --constraint requirements.txt torch
	$(INSTALL) --requirement requirements.txt
	touch $@ $(READY_FOR_DEMO)

$(READY_FOR_DEMO): pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --constraint requirements.txt mpi4py mpich
	touch $@

demo: $(READY_FOR_DEMO)
	$(BIN)/scalewatch demo

serve: setup
	$(BIN)/scalewatch serve --studies $(STUDIES)

test: setup
	$(PYTEST)

test-fast: setup
	$(PYTEST) -m "not slow"

lint-scripts:
	$(NODE_BIN)/biome lint --error-on-warnings
	$(NODE_BIN)/tsc

lint: setup lint-scripts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
