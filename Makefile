PYTHON ?= python3
DOCKER ?= docker
export PATH := $(CURDIR)/.venv/bin:$(PATH)

# Three workers keep two cores busy while a test waits for the disk or a server.
PYTEST = OMP_NUM_THREADS=1 .venv/bin/pytest -n 3 --dist loadgroup

.PHONY: demo test test-all lint airflow test-spark test-celery test-image

demo: .venv/.base
	.venv/bin/faircall demo

test: .venv/.dev
	$(PYTEST) -m 'not slow and not heavy'

test-all: test
	$(PYTEST) -m 'slow and not heavy'

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/hadolint Dockerfile

airflow: .venv/.airflow
	scripts/local-airflow.sh

test-spark: .venv/.dev .venv/.spark
	.venv/bin/pytest -m heavy tests/sources/engines/test_spark.py

test-celery: .venv/.dev
	.venv/bin/pytest -m heavy tests/dags/test_airflow.py

# Builds the image, and runs the job in it and through Airflow, as a user that the image does not know.
test-image:
	$(DOCKER) build $(BUILD_OPTIONS) -t faircall .
	$(DOCKER) run --rm --user 1234 --workdir /tmp faircall sh -ec '\
		export FAIRCALL_DATA=/tmp/data FAIRCALL_OUT=/tmp/out FAIRCALL_BUDGET=100; \
		faircall simulate data --mothers 5000; faircall run; \
		airflow db migrate; airflow dags test faircall_recheck'

INSTALL = .venv/bin/pip install --quiet --constraint constraints.txt

.venv/.base: pyproject.toml constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.base
	$(INSTALL) --editable '.[airflow,dev]'
	touch $@

.venv/.airflow .venv/.spark: .venv/.%: .venv/.base
	$(INSTALL) --editable '.[$*]'
	touch $@
