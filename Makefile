PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# docs/development.md says what each of these does.
HARNESS := e2e e2e-up e2e-test e2e-test-shard check-e2e-shards update-e2e clean-e2e delete-e2e \
	images push-images

.PHONY: demo test lint build clean $(HARNESS)

demo: $(INSTALLED)
	@$(BIN)/kubewright demo

test: $(INSTALLED)
	@$(BIN)/pytest -n 2 --dist loadfile

lint: $(INSTALLED)
	@$(BIN)/ruff check .
	@$(BIN)/ruff format --check .
	@$(BIN)/mypy
	@$(BIN)/lint-imports

build: $(INSTALLED)
	@$(BIN)/python -m build --no-isolation

$(HARNESS): $(INSTALLED)
	@$(BIN)/python -m tests.e2e.harness $@

clean:
	rm -rf .venv dist .mypy_cache .ruff_cache .pytest_cache .import_linter_cache
	find src tests -name __pycache__ -prune -exec rm -rf {} +

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Kubewright and its dependencies into .venv..." >&2
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		--constraint constraints.txt --editable '.[dev]'
	@touch $@

$(BIN)/pip:
	@"$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Kubewright needs Python 3.11 or newer, and $(PYTHON) is older or missing." >&2; \
		echo "Name another one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	@"$(PYTHON)" -m venv .venv
