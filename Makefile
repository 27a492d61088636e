PYTHON ?= python3
LATEST_PYTHON ?= python3.13
BIN := .venv/bin

.PHONY: sweep test test-latest lint bench

sweep: .venv/.has-product
	$(BIN)/ptojax sweep

test: .venv/.has-test
	$(BIN)/pytest -q -n 2

test-latest:
	$(LATEST_PYTHON) -m venv --clear .venv-latest
	.venv-latest/bin/pip install --quiet --upgrade jax jaxlib --editable '.[test]'
	.venv-latest/bin/pytest -q -n 2

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-product
	$(BIN)/ptojax bench

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.has-test .venv/.has-lint: .venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/.has-product
