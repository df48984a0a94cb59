PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SETUP := pyproject.toml src/phicut/_search/_kernel.c src/phicut/_estimator/auto/_walk.c

.PHONY: demo test quick lowest lint docs extras

demo: $(VENV)/.core
	$(BIN)/python examples/make_data.py build/demo
	$(BIN)/phicut tune build/demo/scores.csv --label diagnosis --positive malignant --score risk \
		--out build/demo/rule.json --report build/demo/report.html
	$(BIN)/phicut evaluate build/demo/rule.json build/demo/held_out.csv
	$(BIN)/phicut apply build/demo/rule.json build/demo/held_out.csv --out build/demo/decided.csv

# The workers fill the cores, so a thread that spins while it waits would stall the others.
test quick lowest: export OMP_WAIT_POLICY := passive
test quick lowest: export OPENBLAS_NUM_THREADS := 1
PYTEST := -m pytest -n auto --maxprocesses 4

test: $(VENV)/.test
	$(BIN)/python $(PYTEST)

quick: $(VENV)/.test
	$(BIN)/python $(PYTEST) --quick

# The quick tests on a built wheel, with the lowest dependencies that pyproject.toml allows.
LOWEST := build/lowest
UV := $(BIN)/uv --quiet
lowest: $(LOWEST)/floors.txt
	$(LOWEST)/bin/python $(PYTEST) --quick tests

$(LOWEST)/floors.txt: $(SETUP) $(shell find src -name '*.py') | $(BIN)/uv
	$(UV) venv --clear --python $(VENV)/bin/python $(LOWEST)
	$(UV) pip compile pyproject.toml --python $(LOWEST) --extra dask --extra readstat \
		--resolution lowest-direct --no-deps > $@.new
	$(UV) pip install --python $(LOWEST) --constraints $@.new '.[test]'
	mv $@.new $@

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/python docs/make_reference.py > docs/reference.md
	$(BIN)/mkdocs build --strict --quiet

# One install of all that the other targets need, which is quicker than one for each.
extras: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test,lint,docs,spark,recipes]'
	cd $(VENV) && touch .core .test .lint .docs

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.core: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
