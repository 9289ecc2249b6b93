PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
# Two test processes would fight over the cores with a pool of threads each.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1
# pip compiles nothing ahead, so the few modules in use must keep their bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo test lint ros wheel

demo: .venv/core
	$(BIN)/tagrover demo --out runs/demo

# Reordered by their number of tests, the slowest files would run last and alone.
test: lint ros
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# For example: make bench ARGS="count localize --sizes small usual". Without ROS, only `rehearse` is left out.
bench: .venv/dev
	-.ci/ros-env
	$(BIN)/python benchmarks/verbs.py $(ARGS)

wheel:
	PYTHON=$(PYTHON) .ci/wheel

ros: .venv/dev
	.ci/ros-env

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[cluster,dev,learn,reader]'
	touch $@
