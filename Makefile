PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SETUP := pyproject.toml src/phicut/_search/_kernel.c

.PHONY: demo test lint

demo: $(VENV)/.core
	$(BIN)/python examples/make_scores.py build/demo
	$(BIN)/phicut tune build/demo/scores.csv --label diagnosis --positive malignant --score risk \
		--out build/demo/rule.json
	$(BIN)/phicut evaluate build/demo/rule.json build/demo/held_out.csv
	$(BIN)/phicut apply build/demo/rule.json build/demo/held_out.csv --out build/demo/decided.csv

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --maxprocesses 4

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
