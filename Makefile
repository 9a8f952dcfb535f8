PYTHON ?= python3
BENCHMARKS ?= render standing study freeze recordings planning fitted reshaped controls grounding cast_orient scenes scene_bench ranking instances boxes conversions causes report
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock

.PHONY: demo test install extras lint bench gpu docs lock

demo: install
	$(BIN)/objecttwin demo demo

# Three workers for two cores, since some tests mostly wait.
test: install .venv/.test
	cd tests && ../$(BIN)/python -m support.compile_kernels
	$(BIN)/pytest -q -n 3 --dist worksteal

# Python may be unable, or told not, to keep bytecode; each job would then compile the source anew.
install: .venv/.core
	@$(BIN)/python -m compileall -q src

# The heavy optional packages. Without them, the tests that need them are skipped.
extras: install .venv/.test
	$(INSTALL) -e '.[clicks,controls,cuda,exr,hunyuan-cloud,mjcf,open3d,pandas,slurm,test-colmap,test-urdf,usd,video]'

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# All of them run, and any missed target fails. Choose some with BENCHMARKS="render study".
bench: extras
	@missed=0; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(BIN)/python benchmarks/$$name.py || missed=1; \
	done; exit $$missed

# Two builds of CuPy clash, so one that is there is kept.
gpu: install .venv/.test
	$(BIN)/python -c 'import importlib.util as u; exit(not u.find_spec("cupy"))' || $(INSTALL) -e '.[cuda]'
	$(BIN)/python benchmarks/gpu.py

docs: install
	$(BIN)/python tools/study_reference.py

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
