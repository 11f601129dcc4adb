# `make help` lists the targets. Each installs the Debian packages that it lacks, and says so first.

PREFIX  ?= /usr/local
DESTDIR ?=
CFLAGS  ?= -O2 -g
JOBS    ?= $(shell nproc)
PYTHON  ?= $(firstword $(wildcard /usr/bin/python3) python3)

# Real generations and golds, for `make test-data` and `make bench`. Nothing else needs them.
DATA ?= ../shared/data
ROWS ?= $(DATA)/generations.jsonl.gz

FUZZ_SECONDS ?= 600

# A variant is one way to compile, with its own directory under build/.
VARIANT ?= release
FLAGS_release := -flto=auto
FLAGS_asan    := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FLAGS_tsan    := -fsanitize=thread
FLAGS_fuzz    := $(FLAGS_asan) -fsanitize=fuzzer-no-link

OUT := build/$(VARIANT)
BIN := $(if $(filter release,$(VARIANT)),bin,$(OUT)/bin)

LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -Iservices
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wformat=2 $(if $(CI),-Werror)
COMPILE  := $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(FLAGS_$(VARIANT)) -pthread
LINK     := $(CC) $(CFLAGS) $(FLAGS_$(VARIANT)) $(LDFLAGS) -pthread

# Before FLINT 3, Arb was a library of its own.
ARB_LIBS ?= $(if $(wildcard /usr/include/acb.h),-lflint-arb) -lflint
LIBS      = $(ARB_LIBS) -lgmp -lcsv -lz -lm $(LDLIBS)

sources_in = $(sort $(shell find $(1) -name '*.c'))
objects_of = $(patsubst %.c,$(OUT)/%.o,$(1))

LIBRARY    := $(call objects_of,$(call sources_in,common services))
CLI        := $(call objects_of,$(call sources_in,clients/cli))
UNIT_TESTS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/unit/test_*.c))
FUZZERS    := $(patsubst %.c,$(OUT)/%,$(wildcard tests/fuzz/fuzz_*.c))
BENCH_AIDS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/bench/*.c))
C_FILES    := $(sort $(shell find common services clients tests -name '*.[ch]'))

VENV   := build/venv
PYTEST := ROLLYARD=$(BIN)/rollyard ROLLYARD_DATA=$(DATA) $(VENV)/bin/pytest

# Packages come first, so the compiling is left to a second, parallel make.
BUILD := $(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: all help demo install test test-data test-asan test-tsan test-full lint format fuzz bench \
        clean programs test-programs fuzzers
.DELETE_ON_ERROR:
.SECONDARY:

all: ## Build bin/rollyard
	@scripts/install-packages build
	+@$(BUILD) programs

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

demo: all ## Score the example file, and explain one verdict
	bin/rollyard score examples/rows.jsonl
	bin/rollyard check '\frac{\sqrt{2}}{2}' 'So the answer is $$\boxed{\frac{1}{\sqrt 2}}$$.'

install: all ## Copy the command to DESTDIR/PREFIX/bin
	install -D -m 755 bin/rollyard '$(DESTDIR)$(PREFIX)/bin/rollyard'
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/rollyard' LICENSE README.md docs/*.md

test: ## Run the unit and system tests
	@scripts/install-packages build test
	+@$(BUILD) test-programs $(VENV)/test.stamp
	@for test in $(UNIT_TESTS); do $$test || exit 1; done
	$(PYTEST) tests/system

test-data: all ## Check accuracy on the real data in DATA
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp
	$(PYTEST) --capture=no tests/data

test-asan: ## Run the tests under AddressSanitizer and UndefinedBehaviorSanitizer
	+@$(MAKE) --no-print-directory test VARIANT=asan

test-tsan: ## Run the tests under ThreadSanitizer
	+@$(MAKE) --no-print-directory test VARIANT=tsan

test-full: ## Run every check, with a minute of fuzzing for each parser
	+@for target in test test-data test-asan test-tsan fuzz; do \
	    $(MAKE) --no-print-directory $$target FUZZ_SECONDS=60 || exit 1; done

lint: ## Check format, run clang-tidy, ruff and mypy
	@scripts/install-packages build test lint
	+@$(BUILD) $(VENV)/lint.stamp
	@echo clang-format; clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	@echo clang-tidy; printf '%s\n' $(filter %.c,$(C_FILES)) | \
	    xargs -P $(JOBS) -I {} clang-tidy --quiet {} -- $(LANGUAGE) -fno-caret-diagnostics

format: ## Rewrite the sources in the project's format
	@scripts/install-packages test lint
	+@$(BUILD) $(VENV)/lint.stamp
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format .

fuzz: ## Fuzz each parser for FUZZ_SECONDS
	@scripts/install-packages build test fuzz
	+@$(BUILD) fuzzers VARIANT=fuzz CC=clang
	$(PYTHON) -m tests.fuzz.run --seconds $(FUZZ_SECONDS) --jobs $(JOBS) build/fuzz

bench: all ## Time Rollyard and Math-Verify side by side on ROWS
	@scripts/install-packages test bench
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/bench.stamp
	$(VENV)/bin/python -m tests.bench.speed --aids $(OUT)/tests/bench bin/rollyard '$(ROWS)'

clean: ## Remove everything that was built
	rm -rf bin build

programs: $(BIN)/rollyard
test-programs: $(BIN)/rollyard $(UNIT_TESTS)
fuzzers: $(FUZZERS)

$(OUT)/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(BIN)/rollyard: $(CLI) $(LIBRARY)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) -o $@

$(UNIT_TESTS): LDLIBS += -lcmocka -ljansson
$(OUT)/tests/unit/test_pipeline: LDLIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(FUZZERS): LDLIBS += -ljansson -fsanitize=fuzzer
$(UNIT_TESTS) $(FUZZERS) $(BENCH_AIDS): %: %.o $(LIBRARY)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) -o $@

$(VENV)/bin/pip:
	@$(PYTHON) -m venv $(VENV)

$(VENV)/%.stamp: tests/requirements/%.txt | $(VENV)/bin/pip
	@echo "Installing Python packages into $(VENV):" $$(cat $<)
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

-include $(patsubst %.c,$(OUT)/%.d,$(filter %.c,$(C_FILES)))
