PYTHON ?= python3
BIN := .venv/bin
TEXT ?= Which idiot wrote this damn manual?
export TEXT

.PHONY: run test lint

run: .venv/installed
	@$(BIN)/tonedown rewrite "$$TEXT"

test: lint
	$(BIN)/pytest -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
