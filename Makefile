# Every target sets up what it needs in .venv. `make test PYTHON=python3.13 VENV=.venv313` picks another Python.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DECLARATIONS := $(shell find worker -name '*.pxd')
COMPILED := $(DECLARATIONS) $(wildcard $(DECLARATIONS:.pxd=.py)) $(shell find worker -name '*.pyx' -o -name '*.h')

.PHONY: demo test lint clean

demo: $(VENV)/built
	$(BIN)/tagwire demo

test: $(VENV)/built $(VENV)/tools
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/tools
	$(BIN)/ruff check .
	$(BIN)/mypy

clean:
	rm -rf $(VENV) build dist *.egg-info
	find worker -name '*.so' -delete

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python .ci/declared.py build | $(BIN)/pip install --quiet --requirement /dev/stdin
	@echo "Compiling the engine, which takes a minute or two."
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/pip install --quiet --no-build-isolation --editable .
	touch $@

$(VENV)/built: $(VENV)/installed setup.py $(COMPILED)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

$(VENV)/tools: $(VENV)/installed
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[dev]"
	touch $@
