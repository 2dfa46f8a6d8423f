PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

ENVIRONMENTS := $(abspath $(VENV))-environments
CREATE_ENVIRONMENT = micromamba create --yes --quiet --channel conda-forge --prefix $(@D)

.PHONY: demo test test-all test-environments oldest-environment check bench

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@

# The faulty examples must give exit status 1, and the corrected ones 0.
demo: $(VENV)/.installed
	$(BIN)/jaxcheck lint examples/torch/faulty.py examples/jax/faulty.py; test $$? -eq 1
	$(BIN)/jaxcheck run examples/torch/faulty.py; test $$? -eq 1
	$(BIN)/jaxcheck run examples/torch/fixed.py
	$(BIN)/jaxcheck run examples/jax/faulty.py; test $$? -eq 1
	$(BIN)/jaxcheck run examples/jax/fixed.py
	$(BIN)/jaxcheck resume examples/torch/repeatable_but_faulty.py 0; test $$? -eq 1
	$(BIN)/jaxcheck seeds examples/torch/repeatable_but_faulty.py {seed}; test $$? -eq 1
	PATH="$(abspath $(BIN)):$$PATH" sh examples/diff.sh; test $$? -eq 1

test: $(VENV)/.installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "not slow"

test-all: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[test,test-all]'
	$(BIN)/python -m pytest --numprocesses 2

# Neither environment holds anything of jaxcheck's. The tests use the oldest if it has been built.
oldest-environment: $(ENVIRONMENTS)/oldest/.installed

$(ENVIRONMENTS)/oldest/.installed:
	$(CREATE_ENVIRONMENT) python=3.10 pip 'pytorch=2.4=cpu*'
	$(@D)/bin/python -m pip install --quiet jax==0.4.38
	touch $@

$(ENVIRONMENTS)/newest/.installed:
	$(CREATE_ENVIRONMENT) python=3.13 pip 'pytorch=2.14=cpu*'
	$(@D)/bin/python -m pip install --quiet jax
	touch $@

# CASES may name another directory of labelled cases.
test-environments: $(VENV)/.installed $(ENVIRONMENTS)/oldest/.installed $(ENVIRONMENTS)/newest/.installed
	$(ENVIRONMENTS)/oldest/bin/python -m pip install --quiet jax==0.4.38 equinox flax optax
	$(ENVIRONMENTS)/newest/bin/python -m pip install --quiet equinox flax optax
	for name in oldest newest; do \
		JAXCHECK_TEST_PYTHON=$(ENVIRONMENTS)/$$name/bin/python JAXCHECK_TEST_CASES=$(CASES) \
		$(BIN)/python -m pytest --numprocesses 2 -rs tests/runtime/test_cases.py || exit; \
	done

check: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache --no-logo

bench: $(VENV)/.installed
	for each in cold warm plugin; do $(BIN)/python benchmarks/lint.py $$each checkers; done
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/run_overhead.py
