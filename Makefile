PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test test-slow lint benchmarks docs base constraints

run: .venv/installed-base
	$(BIN)/olai run kural

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadgroup

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 20

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python -m docs.generate

benchmarks: .venv/installed-benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

# Pretrains olai/bases/english, in under an hour on 2 cores.
base: .venv/installed-base
	$(BIN)/python -m pretraining "$(OLAI_TEST_CORPORA)/english/books.tar.xz" workspace/base

# Pins what is installed now, but for h5py, of which TensorFlow needs another version on each Python.
constraints: .venv/installed-dev
	$(BIN)/python -m pip freeze --exclude-editable --exclude h5py --exclude torch > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-base: EXTRAS :=
.venv/installed-dev: EXTRAS := [dev,dask,postgres,remote]
.venv/installed-benchmarks: EXTRAS := [dev,benchmarks]
.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(INSTALL) --no-compile --editable ".$(EXTRAS)"
	@# pip would compile on one core, and the packages' own tests too. A few of their files are no valid Python.
	@$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests?/' .venv/lib || true
	@touch $@
