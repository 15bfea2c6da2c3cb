# make install            set up .venv
# make train ARGS="..."   train, with overrides
# make test               lint, types and tests
# make test-lowest        the tests, on the oldest versions that pyproject.toml allows
# make scores ARGS="..."  the table of scores in the docs
# make untuned ARGS="..." the table of what the defaults reach
# make bench ARGS="..."   speed, side by side with other libraries
# make docs               regenerate docs/config.md

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest
TEST_EXTRAS := atari,box2d,export,minari,minatar,minigrid,mujoco,pandas,slurm,tune,video

.PHONY: install train test test-lowest scores untuned bench docs

install: $(VENV)/.installed

train: $(VENV)/.installed
	$(BIN)/drlrun train $(ARGS)

test: $(VENV)/.installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 $(ARGS)

test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest $(ARGS)

scores: $(VENV)/.installed-for-tests
	$(BIN)/python benchmarks/scores.py $(ARGS)

untuned: $(VENV)/.installed-for-tests
	$(BIN)/python benchmarks/untuned.py $(ARGS)

bench: $(VENV)/.installed-for-tests
	$(BIN)/python benchmarks/side_by_side.py $(ARGS)

docs: $(VENV)/.installed
	$(BIN)/python docs/config_reference.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q drlrun
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev,$(TEST_EXTRAS)]"
	$(BIN)/python -m compileall -q drlrun
	touch $@ $(VENV)/.installed

# Each "name>=version" of pyproject.toml becomes "name==version".
$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	grep -oE '"[A-Za-z][A-Za-z0-9_-]*>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' | sort -u > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/python -m pip install --constraint $(LOWEST)/lowest.txt --editable ".[test,$(TEST_EXTRAS)]"
	touch $@
