# Every target sets up what it needs in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES := setup.py pyproject.toml $(wildcard src/*/*)
STUBBED := $(patsubst lrcore/%.pyi,lrcore.%,$(wildcard lrcore/*.pyi))

.PHONY: demo test test-tools test-oldest test-newest test-clang lint bench accuracy few-labels
.PHONY: fuzz arm cross dist wheel clean

demo: $(VENV)/built
	$(BIN)/lrcore cv --example --out results

test: $(VENV)/built $(VENV)/test.extra
	$(BIN)/pytest $(ARGS)

# The recipes of docs/frames.md, which `make test` skips without their tools. Spark needs Java.
test-tools: $(VENV)/built $(VENV)/test.extra $(VENV)/tools.extra
	$(BIN)/pytest tests/api/test_recipes.py $(ARGS)

# Each of these tests a copy of the clone, which is built anew under build/.
IN_A_COPY = rm -rf build/$@ && mkdir -p build/$@ && git ls-files | tar -c -T - | tar -x -C build/$@ \
	&& $(MAKE) -C build/$@ test
OLDEST ?= python3.10
NEWEST ?= python3.14

test-oldest:
	mkdir -p build && $(PYTHON) platforms/floors.py > build/floors.txt
	export PIP_CONSTRAINT=$(abspath build/floors.txt) && $(IN_A_COPY) PYTHON=$(OLDEST)

test-newest:
	$(IN_A_COPY) PYTHON=$(NEWEST)

test-clang:
	export CC=clang CXX=clang++ && $(IN_A_COPY)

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
	$(BIN)/python platforms/arm.py $(ARGS)

cross: $(VENV)/platforms.extra
	$(BIN)/python platforms/cross.py $(ARGS)

# The wheel is built from the sdist, which shows that the sdist is whole.
dist: $(VENV)/tools
	$(BIN)/python -m build

# The manylinux wheel, in wheelhouse/. It is tried in an environment that has no compiler.
wheel: dist $(VENV)/platforms.extra
	rm -rf wheelhouse build/$@
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair dist/*.whl
	$(PYTHON) -m venv build/$@
	cd build/$@ && export PATH="$$PWD/bin" \
		&& pip install --quiet --only-binary :all: ../../wheelhouse/*.whl \
		&& lrcore cv --example --out results

clean:
	rm -rf $(VENV) build dist wheelhouse lrcore.egg-info lrcore/*.so

$(VENV)/tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade "pip>=25.1" "setuptools>=77" "Cython>=3.1" build
	touch $@

$(VENV)/built: $(VENV)/tools $(SOURCES)
	@echo "Compiling lrcore, which takes about a minute"
	PYTHONWARNINGS=ignore $(PIP) --no-build-isolation --editable .
	touch $@

$(VENV)/%.extra: $(VENV)/tools pyproject.toml
	$(PIP) --group $*
	touch $@
