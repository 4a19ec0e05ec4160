PYTHON ?= python3
BIN := .venv/bin
# --inexact leaves alone what the lock file does not list: uv itself, and an extra once added.
SYNC := $(BIN)/uv sync --quiet --frozen --inexact --compile-bytecode --python $(BIN)/python

.PHONY: demo test lint lint-js install install-dev install-waves

demo: install
	$(BIN)/currentcast demo $(ARGS)

# Three workers for two cores, and in the files' order: the tests of services mostly wait, and are long.
test: install-dev
	$(BIN)/pytest -n 3 --dist loadscope --no-loadscope-reorder $(ARGS)

lint: install-dev lint-js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p currentcast
	$(BIN)/lint-imports

lint-js: node_modules
	npm run --silent lint

node_modules: package-lock.json
	npm ci --loglevel error
	touch $@

install: $(BIN)/uv
	$(SYNC) --no-default-groups

install-dev: $(BIN)/uv
	$(SYNC)

# PyTorch goes through pip, so that pip's own settings choose between its CPU and GPU builds.
install-waves: install
	$(BIN)/python -m pip install --quiet "$$($(BIN)/uv export --frozen --extra waves --no-hashes | grep -o '^torch==[0-9.]*')"
	$(BIN)/uv export --frozen --extra waves --prune torch --no-default-groups --no-emit-project \
		| $(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps -r -

$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
