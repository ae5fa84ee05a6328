PYTHON ?= python3
BIN := .venv/bin
CORE := $(wildcard csrc/core/*.c)
C_FILES := $(wildcard csrc/*/*.c csrc/*/*.h)
C_TESTS := $(patsubst csrc/tests/%.c,build/sanitized/%,$(wildcard csrc/tests/test_*.c))
EXTENSION := robustnlp/_core.abi3.so
WARNINGS := -std=c11 -Wall -Wextra -Werror
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: demo test test-c test-python lint format install clean

demo: install
	$(BIN)/robustnlp demo

test: test-c test-python

test-python: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-c: $(C_TESTS)
	@for test in $^; do echo $$test; $$test || exit 1; done

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(CC) $(WARNINGS) -fsyntax-only -DPy_LIMITED_API=0x030B0000 -Icsrc csrc/python/*.c \
		$$($(BIN)/python -c "import numpy, sysconfig; print('-isystem', numpy.get_include(), '-isystem', sysconfig.get_path('include'))")

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(C_FILES)

install: $(EXTENSION)

clean:
	rm -rf build dist *.egg-info $(EXTENSION)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt torch
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(EXTENSION): .venv/installed setup.py $(filter-out csrc/tests/%,$(C_FILES))
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

build/sanitized/%.o: csrc/core/%.c $(wildcard csrc/core/*.h)
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(SANITIZERS) -O1 -g -ffp-contract=off -Icsrc -c $< -o $@

$(C_TESTS): build/sanitized/%: csrc/tests/%.c $(CORE:csrc/core/%.c=build/sanitized/%.o) $(wildcard csrc/tests/*.h)
	$(CC) $(WARNINGS) $(SANITIZERS) -O1 -g -Icsrc $(filter %.c %.o,$^) -o $@ -pthread -lm
