# Every target sets up what it needs, in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
# Installed first, to choose a build of torch: make study TORCH="torch==2.13.0"
TORCH ?=

BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
SOURCES := $(shell find benchmark datasets metrics models studies -name __pycache__ -prune -o -type f -print)

.PHONY: install tools study test test-slow test-lowest lint docs clean

install: $(VENV)/.installed

tools: $(VENV)/.tools install

study: install
	$(BIN)/bench run studies/correlated_dsprites.yaml
	$(BIN)/bench report
	$(BIN)/bench report --spearman

# One thread a process: idle threads spin, and take the cores from the other processes.
test test-slow test-lowest: export OMP_NUM_THREADS = 1

# Three processes for two cores, since the Slurm tests mostly wait.
test: tools
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

test-slow: tools
	$(PIP) playwright
	$(BIN)/pytest -n 2 -m slow $(ARGS)

# The tests, on the oldest version of each dependency that pyproject.toml allows. That torch is a
# download of several GB. The test tools are current, and may upgrade nothing.
LOWEST := $(VENV)/lowest
UV := $(BIN)/uv --quiet
test-lowest: | $(BIN)/pip
	$(PIP) uv
	rm -rf $(LOWEST) build
	$(UV) venv --python $(BIN)/python $(LOWEST)
	$(UV) pip install --python $(LOWEST) --resolution lowest-direct -r pyproject.toml
	$(UV) pip freeze --python $(LOWEST) > $(LOWEST)/versions.txt
	$(UV) pip install --python $(LOWEST) --constraint $(LOWEST)/versions.txt ".[test]"
	$(LOWEST)/bin/pytest $(ARGS)

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p disbench -p docsite
	$(BIN)/lint-imports

# The manual, in site/. A broken link or a setting without a description fails it.
docs: export NO_MKDOCS_2_WARNING = 1
docs: tools
	$(BIN)/mkdocs build

clean:
	rm -rf $(VENV) build dist site *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.dependencies: pyproject.toml | $(BIN)/pip
	$(if $(TORCH),$(PIP) $(TORCH))
	$(PIP) .
	touch $@

# A wheel, not a link to the checkout, so that a file missing from the wheel fails here.
# setuptools would put deleted files back in from an old build folder.
$(VENV)/.installed: $(VENV)/.dependencies $(SOURCES)
	rm -rf build
	$(PIP) --no-deps --force-reinstall .
	touch $@

# A CPU build of torch comes without Triton, whose interpreter the kernel tests use.
$(VENV)/.tools: $(VENV)/.dependencies
	$(PIP) ".[test,lint,docs]"
	test "$$(uname)" != Linux || $(BIN)/pip show --quiet triton 2>/dev/null || $(PIP) triton==3.6.0
	touch $@
