PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
NODE_MODULES := console/node_modules/.package-lock.json

# docs/internals/development.md says what each of these does.
HARNESS := e2e e2e-up e2e-test e2e-test-shard check-e2e-shards update-e2e clean-e2e delete-e2e \
	images push-images

PYTEST := $(BIN)/pytest -n 2 --dist loadgroup
SLOW := tests/faults tests/install tests/operators/kanidm tests/upgrade tests/web tests/manual \
	tests/operators/dynamic/test_failover.py tests/policies/test_sarif.py

# The oldest that Kubewright supports.
KUBERNETES ?= 1.31.4

.PHONY: demo unit test slow-test case-sweep integration-test lint build release crdgen examples \
	update-version try-manual bench console check-console clean $(HARNESS)

demo: $(INSTALLED)
	@$(BIN)/kubewright demo

unit: $(INSTALLED)
	@$(BIN)/pytest -n 2 --dist worksteal -m 'not server'

test: $(INSTALLED)
	@$(PYTEST) $(addprefix --ignore=,$(SLOW))

slow-test: $(INSTALLED)
	@$(PYTEST) $(SLOW)

case-sweep: $(INSTALLED)
	@$(BIN)/pytest -n 2 tests/cases/test_shipped.py --all-cases

try-manual: $(INSTALLED)
	@$(BIN)/pytest tests/manual/try_*.py $(ARGS)

integration-test: $(INSTALLED)
	@KUBEWRIGHT_KUBERNETES_VERSION=$(KUBERNETES) $(PYTEST) \
		tests/kube tests/runtime tests/engine tests/operators tests/install tests/examples \
		tests/policies

lint: $(INSTALLED)
	@$(BIN)/ruff check .
	@$(BIN)/ruff format --check .
	@$(BIN)/mypy
	@$(BIN)/lint-imports

build: $(INSTALLED)
	@$(BIN)/python -m build --no-isolation

release: build
	@$(BIN)/python -m scripts.generate --check
	@$(BIN)/python -m scripts.release package

crdgen: $(INSTALLED)
	@$(BIN)/python -m scripts.generate
	@$(BIN)/python sdk/typescript/generate.py

bench: $(INSTALLED)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--constraint constraints.txt --requirement benchmarks/requirements.txt
	@$(BIN)/python -m benchmarks $(ARGS)

console: $(NODE_MODULES)
	@cd console && npm run --silent build

check-console: $(NODE_MODULES)
	@cd console && npm run --silent check

examples: $(INSTALLED)
	@$(BIN)/python -m scripts.examples

# A second make, so that the package is installed again under its new version.
update-version: $(INSTALLED)
	@$(BIN)/python -m scripts.release set-version "$(VERSION)"
	@$(MAKE) --no-print-directory crdgen examples

$(HARNESS): $(INSTALLED)
	@$(BIN)/python -m tests.e2e.harness $@

clean:
	rm -rf .venv console/node_modules dist .mypy_cache .ruff_cache .pytest_cache .import_linter_cache
	find src tests -name __pycache__ -prune -exec rm -rf {} +

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Kubewright and its dependencies into .venv..." >&2
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--constraint constraints.txt --editable '.[dev]'
	@touch $@

$(NODE_MODULES): console/package.json console/package-lock.json
	@cd console && npm ci --loglevel=error --no-audit --no-fund >/dev/null

$(BIN)/pip:
	@"$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Kubewright needs Python 3.11 or newer, and $(PYTHON) is older or missing." >&2; \
		echo "Name another one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	@"$(PYTHON)" -m venv .venv
