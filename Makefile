PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin

# Nothing started from here may find real AWS credentials or ask a metadata service for them.
OFFLINE_AWS := AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=testing \
	AWS_SECRET_ACCESS_KEY=testing AWS_DEFAULT_REGION=us-east-1 SAM_CLI_TELEMETRY=0

# The tests start hundreds of processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-moto lint format

run: .venv/.runtime
	$(BIN)/fanfeed demo

test: .venv/.dev
	$(OFFLINE_AWS) $(BIN)/pytest -q -n 2

test-moto: .venv/.dev
	$(OFFLINE_AWS) $(BIN)/pytest -q -n 2 -m many_writes --all-on-moto --back-ends moto+valkey

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

.venv/.runtime: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --no-dev --python $(PYTHON)
	touch $@

.venv/.dev: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --python $(PYTHON)
	touch $@ .venv/.runtime

# The slower checks keep their targets beside their code.
include $(wildcard */targets.mk tests/*/targets.mk tests/features/*/targets.mk)
