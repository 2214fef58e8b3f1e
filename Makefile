# Every target sets up what it needs in .venv. `make test PYTHON=python3.13 VENV=.venv313` picks another Python.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DECLARATIONS := $(shell find worker -name '*.pxd' -not -path '*/include/*')
COMPILED := $(DECLARATIONS) $(wildcard $(DECLARATIONS:.pxd=.py)) $(shell find worker -name '*.pyx' -o -name '*.[hc]')
COMPILED += worker/tagwire/_libmpi/table.py worker/tagwire/_libmpi/generate.py
CORES := $(shell nproc)
# Tests that start processes spend about half their time waiting, so two run on each core. A file's tests share
# jobs and clusters, and so stay together. In the order of their names, the short unit tests come last and fill the gaps.
PYTEST = $(BIN)/pytest --quiet --dist loadfile --no-loadscope-reorder --numprocesses $(shell expr 2 \* $(CORES))
PIP = $(BIN)/pip install --quiet --quiet --disable-pip-version-check
# Each of the tests' thousands of processes would otherwise compile what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test system lint docs clean

demo: $(VENV)/built
	@$(BIN)/tagwire demo

quick: $(VENV)/built lint
	$(PYTEST) --numprocesses $(CORES) --dist worksteal tests/unit

test: $(VENV)/built $(VENV)/tools
	$(PYTEST) --ignore tests/system --ignore tests/libraries $(ARGS)

system: $(VENV)/built $(VENV)/tools
	$(PYTEST) $(or $(ARGS),tests/system)

lint: $(VENV)/tools
	$(BIN)/ruff check .
	$(BIN)/mypy

docs: $(VENV)/built $(VENV)/tools
	$(BIN)/python docs/write_job_options.py

clean:
	rm -rf $(VENV) build dist *.egg-info
	find worker \( -name '*.so' -o -name '*.so.12' \) -delete

# pip would compile the engine in a folder that it then deletes. With no compiler it leaves that to the next rule,
# which keeps what it builds. Plain paths then replace setuptools' import hook, which slows the start of every process
# and which editors cannot follow.
$(VENV)/installed: pyproject.toml
	@echo "Installing tagwire in $(VENV)."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python .ci/declared.py build | $(PIP) --requirement /dev/stdin
	@CC=false $(PIP) --no-build-isolation --editable .
	@printf '$(CURDIR)/%s\n' common worker broker dashboard cli > $$(echo $(VENV)/lib/*/site-packages/__editable__.tagwire-*.pth)
	@touch $@

$(VENV)/built: $(VENV)/installed setup.py $(COMPILED)
	@echo "Compiling the engine. The first time, this takes a minute or two."
	@$(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

$(VENV)/tools: $(VENV)/installed
	@echo "Installing the tools for tests and lint."
	@$(BIN)/python .ci/declared.py tools | $(PIP) --requirement /dev/stdin
	@touch $@
