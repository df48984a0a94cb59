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
PYTEST = OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4

test: $(VENV)/.test
	$(PYTEST)

quick: $(VENV)/.test
	$(PYTEST) --quick

# The quick tests, with each dependency at the lowest version that pyproject.toml allows.
LOWEST := build/lowest
UV := $(BIN)/uv --quiet
lowest: BIN := $(LOWEST)/bin
lowest: $(LOWEST)/floors.txt
	$(PYTEST) --quick

$(LOWEST)/floors.txt: $(SETUP) | $(VENV)/.lowest
	$(UV) venv --clear --python $(VENV)/bin/python $(LOWEST)
	$(UV) pip compile pyproject.toml --python $(LOWEST) --extra dask --extra readstat \
		--resolution lowest-direct --no-deps > $@.new
	$(UV) pip install --python $(LOWEST) --constraints $@.new --editable '.[test]'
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
	$(BIN)/python -m pip install --quiet --editable '.[test,lint,docs,lowest,spark,recipes]'
	cd $(VENV) && touch .core .test .lint .docs .lowest

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
