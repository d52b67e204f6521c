# make               set up, then run the study that params.yaml names
# make STUDY=NAME    another study
# make paper         rebuild reports/published/ from our archived runs, with no data and no training
# make test          set up, then test; make quick-test leaves out the slow tests
# make docs          build the manual as a site, in site/
# make gpu-check     test and time the CUDA code, and write gpu-check.json

PYTHON ?= python3
CORES ?= all
READY := .venv/installed
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: study setup paper test quick-test lint docs gpu-check

study: $(READY)
	.venv/bin/snakemake --cores $(CORES) $(if $(STUDY),--config study=$(STUDY))

setup: $(READY)

paper: $(READY)
	.venv/bin/marginlab report --from reports/published/runs.zip --output reports/published
	.venv/bin/python docs/quote_results.py

docs: $(READY)
	.venv/bin/mkdocs build

gpu-check: $(READY)
	.venv/bin/python benchmarks/gpu_check.py

quick-test: $(READY)
	.venv/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal -m "not slow"

test: $(READY)
	.venv/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/snakemake --lint

$(READY): pyproject.toml envs/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "marginlab needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --disable-pip-version-check --no-compile --requirement envs/requirements.txt --editable .
	@# pip would compile on one core. Some packages hold files for later Pythons, which fail to compile.
	.venv/bin/python -W ignore -m compileall -qq -j 0 -x '/tests?/' .venv/lib src || true
	touch $@
