PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test test-slow test-clusters test-long torch lint manual gallery bench clean

run: .venv/.installed  ## Run the sine study on Dask, and draw its figures
	$(BIN)/biasvar run workflows/sine.toml -o results/sine.zarr --workers 2 --dask-config dask_config.yaml
	$(BIN)/biasvar plot results/sine.zarr -o results/sine
	@echo "The store is results/sine.zarr. The figures are in results/sine/."

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

test-slow: test-clusters test-long

test-clusters: .venv/.installed-dev  ## In one process, so that SLURM starts once
	$(BIN)/pytest -m waits tests/clusters

test-long: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "slow and not waits"

torch: .venv/.installed-dev  ## Without these, the tests of networks are skipped
	$(PIP) torch skorch

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

manual: .venv/.installed-dev  ## Rewrite docs/api.md and the notebook
	$(BIN)/python workflows/manual.py

gallery: .venv/.installed-dev  ## Run the commands in docs/gallery.md, which rebuild results/gallery/
	$(BIN)/python workflows/gallery.py

bench: .venv/.installed-dev
	$(BIN)/python workflows/benchmarks/bench.py $(PARTS)

clean:
	rm -rf .venv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[fast]'
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch .venv/.installed $@
