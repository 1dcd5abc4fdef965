# Every target sets up what it needs in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES := setup.py pyproject.toml $(wildcard src/*/*)
STUBBED := $(patsubst lrcore/%.pyi,lrcore.%,$(wildcard lrcore/*.pyi))

.PHONY: demo test lint bench accuracy few-labels fuzz arm dist clean

demo: $(VENV)/built
	$(BIN)/lrcore cv --example --out results

test: $(VENV)/built $(VENV)/test.extra
	$(BIN)/pytest $(ARGS)

# cython-lint looks for pycodestyle on the PATH.
lint: $(VENV)/built $(VENV)/test.extra $(VENV)/lint.extra
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/cython-lint src/*/*.pyx src/*/*.pxi
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml $(STUBBED)

bench: $(VENV)/built $(VENV)/bench.extra
	$(BIN)/pytest benchmarks $(ARGS)

accuracy: $(VENV)/built $(VENV)/bench.extra
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

few-labels: $(VENV)/built $(VENV)/bench.extra
	$(BIN)/python -m benchmarks.few_labels $(ARGS)

fuzz: $(VENV)/built $(VENV)/test.extra
	$(BIN)/python fuzz/run.py $(ARGS)

arm: $(VENV)/built
	$(BIN)/python arm/run.py $(ARGS)

# The wheel is built from the sdist, which shows that the sdist is whole.
dist: $(VENV)/tools
	$(BIN)/python -m build

clean:
	rm -rf $(VENV) build dist lrcore.egg-info lrcore/*.so

$(VENV)/tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade "pip>=25.1" "setuptools>=77" "Cython>=3.1" build
	touch $@

$(VENV)/built: $(VENV)/tools $(SOURCES)
	@echo "Compiling lrcore, which takes a few minutes"
	PYTHONWARNINGS=ignore $(PIP) --no-build-isolation --editable .
	touch $@

$(VENV)/%.extra: $(VENV)/tools pyproject.toml
	$(PIP) --group $*
	touch $@
