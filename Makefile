PYTHON ?= python3
BIN := .venv/bin
CLANG ?= clang
ARM_CC ?= aarch64-linux-gnu-gcc
WINDOWS_CC ?= x86_64-w64-mingw32-gcc
ZIG ?= zig
FUZZERS ?= file text skeleton stretches
FUZZ_SECONDS ?= 3
FUZZ_OPTIMISATION ?= -O1
LIBRARY := $(wildcard csrc/core/*/*.c) csrc/tests/world.c csrc/tests/invariants.c
HEADERS := $(wildcard csrc/core/*/*.h csrc/tests/*.h)
C_FILES := $(wildcard csrc/*/*.[ch] csrc/core/*/*.[ch])
TEST_NAMES := $(patsubst csrc/tests/%.c,%,$(wildcard csrc/tests/test_*.c))
C_TESTS := $(TEST_NAMES:%=build/sanitized/%)
THREAD_TEST := build/threaded/test_threads
EXTENSION := robustnlp/_core.abi3.so
WARNINGS := -std=c11 -Wall -Wextra -Wvla -Werror
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: demo test test-c test-python test-threads test-slim test-arm test-windows compile-macos fuzz lint site format install clean

demo: install
	$(BIN)/robustnlp demo

test: test-c test-python

test-python: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-c: $(C_TESTS)
	@for test in $^; do echo $$test; $$test || exit 1; done

test-threads: $(THREAD_TEST)
	$<

# The C tests under an emulator, whose clusters and decoded words must then equal this machine's.
test-arm: EMULATOR = qemu-aarch64
test-arm: $(TEST_NAMES:%=build/arm/%) build/arm/answers
test-windows: EMULATOR = WINEDEBUG=-all wine
test-windows: $(TEST_NAMES:%=build/windows/%.exe) build/windows/answers.exe
test-arm test-windows: test-%: build/sanitized/answers
	@for test in $(filter build/$*/test_%,$^); do echo $$test; $(EMULATOR) $$test || exit 1; done
	$< > build/$*/expected.txt
	$(EMULATOR) $(filter build/$*/answers%,$^) > build/$*/answers.txt
	diff --brief --strip-trailing-cr build/$*/expected.txt build/$*/answers.txt

compile-macos: build/macos/answers

# Runs the commands that the docs print for an install without PyTorch, and tries the result away from this clone.
# Of an earlier build, only the compiled extension is used again.
test-slim: install
	rm -rf build/slim
	[ ! -d build ] || find build -path 'build/lib.*' -type f ! -name '*.so' -delete
	$(PYTHON) -m venv build/slim
	sed -n '/^## An install without PyTorch/,/^```$$/p' docs/serving.md | sed '1,/^```sh/d;$$d' > build/slim/install.sh
	PATH="$(CURDIR)/build/slim/bin:$$PATH" PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 sh -e build/slim/install.sh
	$(BIN)/python -m tests.slim_folders build/slim/saved
	build/slim/bin/python -I tests/slim_install.py build/slim/saved

# Needs clang. Each run goes on from the last one's corpus, and leaves a failing input in build/fuzzed/.
fuzz: $(FUZZERS:%=build/fuzzed/fuzz_%)
	@for fuzzer in $^; do \
		mkdir -p $$fuzzer.corpus; \
		$$fuzzer $$fuzzer.corpus -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -len_control=0 -timeout=30 \
			-artifact_prefix=$$fuzzer- > $$fuzzer.log 2>&1 || { tail -n 80 $$fuzzer.log; exit 1; }; \
		echo $$fuzzer: $$(grep '^Done' $$fuzzer.log); \
	done

site: install
	$(BIN)/mkdocs build

lint: install site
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

# Each folder under build/ has the core and the tests' support, built with its own instruments or for its own platform.
build/sanitized/%: COMPILE = $(CC) $(SANITIZERS) -O1
build/threaded/%: COMPILE = $(CC) -fsanitize=thread
build/fuzzed/%: COMPILE = $(CLANG) $(SANITIZERS) -fsanitize=fuzzer-no-link $(FUZZ_OPTIMISATION)
build/arm/%: COMPILE = $(ARM_CC) -O3 -static
build/windows/%: COMPILE = $(WINDOWS_CC) -O3 -static
build/macos/%: COMPILE = $(ZIG) cc -target aarch64-macos -O3
build/%: THREADS = -pthread
build/windows/%: THREADS =
build/fuzzed/%: LINK = -fsanitize=fuzzer
%/test_failures %/test_failures.exe: LINK = -Wl,--wrap=calloc,--wrap=realloc,--wrap=rn_thread_start,--wrap=rn_cancel_check

# The arguments: that folder, the folder of the programs' sources, their names, and any suffix.
define instrumented
build/$(1)/%.o: csrc/%.c $(HEADERS)
	@mkdir -p $$(@D)
	$$(COMPILE) $(WARNINGS) -Wpedantic -g -ffp-contract=off -Icsrc -c $$< -o $$@

$(3:%=build/$(1)/%$(4)): build/$(1)/%$(4): build/$(1)/$(2)/%.o $(LIBRARY:csrc/%.c=build/$(1)/%.o)
	$$(COMPILE) $$(LINK) $$^ -o $$@ $$(THREADS) -lm
endef

$(eval $(call instrumented,sanitized,tests,$(TEST_NAMES) answers))
$(eval $(call instrumented,threaded,tests,test_threads))
$(eval $(call instrumented,fuzzed,fuzz,$(FUZZERS:%=fuzz_%)))
$(eval $(call instrumented,arm,tests,$(TEST_NAMES) answers))
$(eval $(call instrumented,windows,tests,$(TEST_NAMES) answers,.exe))
$(eval $(call instrumented,macos,tests,answers))
