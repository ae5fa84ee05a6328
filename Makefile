PYTHON ?= python3
BIN := .venv/bin
CLANG ?= clang
FUZZERS ?= file text skeleton
FUZZ_SECONDS ?= 3
FUZZ_OPTIMISATION ?= -O1
LIBRARY := $(wildcard csrc/core/*/*.c) csrc/tests/world.c csrc/tests/invariants.c
HEADERS := $(wildcard csrc/core/*/*.h csrc/tests/*.h)
C_FILES := $(wildcard csrc/*/*.[ch] csrc/core/*/*.[ch])
C_TESTS := $(patsubst csrc/tests/%.c,build/sanitized/%,$(wildcard csrc/tests/test_*.c))
THREAD_TEST := build/threaded/test_threads
EXTENSION := robustnlp/_core.abi3.so
WARNINGS := -std=c11 -Wall -Wextra -Werror
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: demo test test-c test-python test-threads test-slim fuzz lint format install clean

demo: install
	$(BIN)/robustnlp demo

test: test-c test-python

test-python: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-c: $(C_TESTS)
	@for test in $^; do echo $$test; $$test || exit 1; done

test-threads: $(THREAD_TEST)
	$<

# Runs the commands that the docs print for an install without PyTorch, and tries the result away from this clone.
# Of an earlier build, only the compiled extension is used again.
test-slim:
	rm -rf build/slim
	[ ! -d build ] || find build -path 'build/lib.*' -type f ! -name '*.so' -delete
	$(PYTHON) -m venv build/slim
	sed -n '/^## An install without PyTorch/,/^```$$/p' docs/serving.md | sed '1,/^```sh/d;$$d' > build/slim/install.sh
	PATH="$(CURDIR)/build/slim/bin:$$PATH" PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 sh -e build/slim/install.sh
	build/slim/bin/python -I tests/slim_install.py

# Needs clang. Each run goes on from the last one's corpus, and leaves a failing input in build/fuzzed/.
fuzz: $(FUZZERS:%=build/fuzzed/fuzz_%)
	@for fuzzer in $^; do \
		mkdir -p $$fuzzer.corpus; \
		$$fuzzer $$fuzzer.corpus -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -len_control=0 -timeout=30 \
			-artifact_prefix=$$fuzzer- > $$fuzzer.log 2>&1 || { tail -n 80 $$fuzzer.log; exit 1; }; \
		echo $$fuzzer: $$(grep '^Done' $$fuzzer.log); \
	done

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

$(EXTENSION): .venv/installed setup.py $(filter-out csrc/tests/% csrc/fuzz/%,$(C_FILES))
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

# Each folder under build/ has the core and the tests' support, compiled with its own instruments.
build/sanitized/%: COMPILE = $(CC) $(SANITIZERS) -O1
build/threaded/%: COMPILE = $(CC) -fsanitize=thread
build/fuzzed/%: COMPILE = $(CLANG) $(SANITIZERS) -fsanitize=fuzzer-no-link $(FUZZ_OPTIMISATION)
build/fuzzed/%: LINK = -fsanitize=fuzzer
build/sanitized/test_failures: LINK = -Wl,--wrap=calloc,--wrap=realloc,--wrap=pthread_create,--wrap=rn_cancel_check

define instrumented
build/$(1)/%.o: csrc/%.c $(HEADERS)
	@mkdir -p $$(@D)
	$$(COMPILE) $(WARNINGS) -g -ffp-contract=off -Icsrc -c $$< -o $$@

$(3): build/$(1)/%: build/$(1)/$(2)/%.o $(LIBRARY:csrc/%.c=build/$(1)/%.o)
	$$(COMPILE) $$(LINK) $$^ -o $$@ -pthread -lm
endef

$(eval $(call instrumented,sanitized,tests,$(C_TESTS)))
$(eval $(call instrumented,threaded,tests,$(THREAD_TEST)))
$(eval $(call instrumented,fuzzed,fuzz,$(FUZZERS:%=build/fuzzed/fuzz_%)))
