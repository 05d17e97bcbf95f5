PYTHON ?= python3
BIN := .venv/bin
# Files whose kernels or constants are compiled into the kernels of other files, which Numba's cache does not notice.
SHARED := $(addprefix src/trackdown/,core/jit.py core/loops.py core/sampling.py hmm/_packed.py pomdp/_vectors.py \
	search/_engine.py $(addprefix pomdp/pointbased/,store.py _beliefs.py _lower.py _upper.py) wumpus/cave.py)

.PHONY: run test lint docs

run: .venv/.runtime .venv/.kernels
	$(BIN)/trackdown wumpus evaluate

test: .venv/.development .venv/.kernels
	$(BIN)/pytest

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.development
	$(BIN)/python docs/build_api.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.kernels: $(SHARED) | $(BIN)/python
	find src -name '*.nb[ci]' -delete
	touch $@

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
