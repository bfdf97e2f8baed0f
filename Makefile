PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
TEXT ?= Which idiot wrote this damn manual?
export TEXT

.PHONY: run test lint

run: .venv/base
	@$(BIN)/tonedown rewrite "$$TEXT"

test: lint
	$(BIN)/pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/base: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) -e .
	touch $@

.venv/dev: .venv/base
	$(INSTALL) -e '.[dev]'
	touch $@
