PYTHON ?= python3
LATEST_PYTHON ?= python3.13
BIN := .venv/bin
PROGRAMS ?= 20000
SEED ?= 1000

.PHONY: sweep test fuzz test-latest lint bench

sweep: .venv/.has-product
	$(BIN)/ptojax sweep

test: .venv/.has-test
	$(BIN)/pytest -q -n 2

# LLVM takes most of the time, so the long run does without its optimiser. A twentieth as many programs run with it.
FUZZ := $(BIN)/pytest -q -n auto tests/test_random_programs.py::test_random_programs
QUICK_XLA := --xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false
fuzz: .venv/.has-test
	XLA_FLAGS="$(QUICK_XLA)" $(FUZZ) --programs $(PROGRAMS) --first-seed $(SEED)
	$(FUZZ) --programs $$(($(PROGRAMS) / 20)) --first-seed $$(($(SEED) + $(PROGRAMS)))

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
