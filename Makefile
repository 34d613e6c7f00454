# `make demo` and `make test` set up .venv themselves; they need only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint dev benchmarks

demo: $(VENV)/.base
	mkdir -p build && rm -f build/cancer.csv
	$(BIN)/advrisk example build/cancer.csv
	$(BIN)/advrisk floor build/cancer.csv --label diagnosis --eps 0.1 --norm inf --scale minmax

# Tests that need PyTorch, Dask, XGBoost, LightGBM or Veritas skip until `make dev` has run.
test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

dev: $(VENV)/.dev

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks.floor

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
