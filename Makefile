# onnxruntime, which the tests need, has no build for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# uv compiles no bytecode, so Python must be allowed to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install test demo docs benchmark

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install uv
	$(BIN)/uv pip install --python $(BIN)/python --editable ".[dev]"
	touch $@

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

demo: install
	$(BIN)/python -m examples.motion_demo

docs: install
	$(BIN)/python -m docs.refresh
	$(BIN)/sphinx-build --fail-on-warning docs build/docs

benchmark: install
	$(BIN)/python -m benchmarks
