# `make run` and `make test` set up all that they need in .venv, on the Python that .python-version names.
# uv fetches that Python if it is not here. Without uv on PATH, any python3 installs one into .uv.
PYTHON ?= python3
VENV ?= .venv
SPACE_PYTHON ?= 3.12
BIN := $(VENV)/bin
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: run test lint graphs docs

run: $(VENV)/ready
	$(BIN)/posehub serve $(GALLERY)

# With one worker for each core, more BLAS and torch threads would only spin.
test: $(VENV)/ready-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

lint: $(VENV)/ready-dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npx biome ci --error-on-warnings

graphs: $(VENV)/ready
	$(BIN)/python plugins/write_graphs.py

docs: $(VENV)/ready-dev
	$(BIN)/python docs/write_api.py

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

$(VENV)/made: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed $(VENV)
	touch $@

$(VENV)/ready: pyproject.toml $(VENV)/made
	$(UV) pip install --quiet --python $(VENV) -e .
	touch $@

$(VENV)/ready-dev: $(VENV)/ready
	$(UV) pip install --quiet --python $(VENV) -e '.[dev,ray,training]'
	touch $@

# What a ZeroGPU Space has: Python 3.12, and here the oldest libraries that pyproject.toml allows.
# Once it is made, the tests run the built Space in it.
.floors/ready: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(SPACE_PYTHON) .floors
	$(UV) pip install --quiet --python .floors --resolution lowest-direct -r pyproject.toml 'spaces>=0.53'
	touch $@

node_modules: package.json
	npm install --silent --no-package-lock
	touch $@
