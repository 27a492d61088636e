PYTHON ?= python3
LATEST_PYTHON ?= python3.13
BIN := .venv/bin
PROGRAMS ?= 20000
SEED ?= 1

.PHONY: sweep test fuzz test-latest lint bench generate

sweep: .venv/.has-product
	$(BIN)/ptojax sweep

test: .venv/.has-test
	$(BIN)/pytest -q -n 2

# Three runs, of 35%, 2.5% and 62.5% of the programs; docs/testing.md says why.
FUZZ := $(BIN)/pytest -q -n auto tests/fuzz/test_random_programs.py::test_random_programs
LOOPS := -k test_random_loops tests/engine/test_fusion.py tests/fuzz/test_folded_loops.py tests/isa/vf/test_vectorised.py tests/trace/test_registers.py
QUICKLY := XLA_FLAGS="--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
fuzz: .venv/.has-test
	$(QUICKLY) $(FUZZ) --programs $$(($(PROGRAMS) * 14 / 40)) --first-seed $(SEED)00000
	$(FUZZ) --programs $$(($(PROGRAMS) / 40)) --first-seed $(SEED)30000
	$(QUICKLY) $(FUZZ) --programs $$(($(PROGRAMS) * 25 / 40)) --first-seed $(SEED)60000 --reading lowered
	$(QUICKLY) $(BIN)/pytest -q -n auto $(LOOPS) --programs $$(($(PROGRAMS) / 8)) --first-seed $(SEED)00000
	$(BIN)/pytest -q tests/trace/test_round_trip.py --programs $$(($(PROGRAMS) / 20)) --first-seed $(SEED)00000
	$(BIN)/pytest -q -n auto tests/check/test_interleavings.py --programs $$(($(PROGRAMS) / 20)) --first-seed $(SEED)00000
	$(BIN)/pytest -q -n auto tests/advice --programs $$(($(PROGRAMS) / 10)) --first-seed $(SEED)00000

test-latest:
	$(LATEST_PYTHON) -m venv --clear .venv-latest
	.venv-latest/bin/pip install --quiet --upgrade jax jaxlib --editable '.[test]'
	.venv-latest/bin/pytest -q -n 2

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/editors/run_checkers.py

bench: .venv/.has-product
	$(BIN)/ptojax bench

# Every generated file that is committed. The C++ headers come before the notebooks, which compile against them.
generate: .venv/.has-notebooks
	$(BIN)/ptojax isa --markdown > docs/reference.md
	$(BIN)/python -m ptojax.frontends.cpp.declarations
	$(BIN)/python -m ptojax.stubs
	$(BIN)/python notebooks/refresh.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.has-test .venv/.has-lint .venv/.has-notebooks: .venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/.has-product
