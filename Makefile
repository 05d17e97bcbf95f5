PYTHON ?= python3
BIN := .venv/bin

# Set-up leaves byte-compiling to the first import, which is quicker only if the result is kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-bounds lint docs

run: .venv/.runtime
	$(BIN)/trackdown wumpus evaluate

# Each core has a worker, so idle BLAS threads would only spin in its way.
test: .venv/.development
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Numba checks every index, so an array that reaches a kernel unchecked raises and fails its test.
test-bounds: .venv/.development
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/*/test_bounds_checks.py tests/*/*/test_bounds_checks.py

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any broken link or reference fails the build.
docs: .venv/.development
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet --conf-dir docs --doctree-dir build/doctrees . build/site
	@echo "Open build/site/docs/index.html"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable .
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@
