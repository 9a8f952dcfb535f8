PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock

.PHONY: demo test install extras lint bench gpu docs lock

demo: install
	$(BIN)/objecttwin demo demo

test: install .venv/.test
	$(BIN)/pytest -q -n 2 --dist worksteal

install: .venv/.core

# The heavy optional packages. Without them, the tests and benchmarks that need them are skipped.
extras: .venv/.test
	$(INSTALL) -e '.[controls,open3d,slurm]'

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python -m objecttwin.study.reference

lock: install
	$(INSTALL) uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate pyproject.toml -o requirements.lock

.venv/.core: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ObjectTwin needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing into .venv; this takes a minute or so."
	$(INSTALL) -e .
	@touch $@

.venv/.test: .venv/.core
	$(INSTALL) -e '.[test]'
	@touch $@
