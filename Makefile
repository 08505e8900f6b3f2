PYTHON ?= python3
STUDIES ?= benchmarks/kernels
BIN := .venv/bin
NODE_BIN := .tools/node/node_modules/.bin
READY := .venv/.installed

.PHONY: setup demo serve test test-fast lint lint-scripts

setup: $(READY)

$(READY): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("scalewatch needs Python 3.11 or newer; name one, as in: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@

demo: setup
	$(BIN)/scalewatch demo

serve: setup
	$(BIN)/scalewatch serve --studies $(STUDIES)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile

test-fast: setup
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

lint-scripts:
	$(NODE_BIN)/biome lint --error-on-warnings
	$(NODE_BIN)/tsc

lint: setup lint-scripts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
