PYTHON ?= python3
STUDIES ?= benchmarks/kernels
BIN := .venv/bin
NODE_BIN := .tools/node/node_modules/.bin
READY := .venv/.installed
READY_FOR_DEMO := .venv/.installed-for-demo
# In the order of their folders, the long Airflow tests start first and not last.
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: setup demo serve test test-fast lint lint-scripts

setup: $(READY)

# Bytecode is compiled on all cores, which pip does not do. A few files of other packages never compile.
define install
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("scalewatch needs Python 3.11 or newer; name one, as in: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable . $(1)
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib plugins || true
endef

$(READY): pyproject.toml requirements.txt
	$(call install,--requirement requirements.txt)
	touch $@ $(READY_FOR_DEMO)

$(READY_FOR_DEMO): pyproject.toml requirements.txt
	$(call install,--constraint requirements.txt mpi4py mpich)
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
