# `make help` lists the targets. Each installs the Debian packages that it lacks, and says so first.

PREFIX  ?= /usr/local
DESTDIR ?=
CFLAGS  ?= -O2 -g
JOBS    ?= $(shell nproc)
PYTHON  ?= $(firstword $(wildcard /usr/bin/python3) python3)

# Real generations and golds, for `make test-data` and `make bench`. Nothing else needs them.
DATA ?= ../shared/data
ROWS ?= $(DATA)/generations.jsonl.gz

# A FLINT 3 to use in place of the system's, as an absolute path. `make wheel` fetches one if unset.
FLINT_PREFIX ?=

# An ONNX Runtime to use in place of the system's or of one that is fetched, or `none`.
export ONNXRUNTIME_PREFIX ?=

FUZZ_SECONDS ?= 600

# How far clang's analyzer explores each function. `make test-full` goes as far as clang's default.
ANALYZER_NODES ?= 25000

# For `make chaos` and `make soak`.
FAULTS  ?= 200
SEED    ?= 1
MINUTES ?= 20

# For `make simulate`, and for `make test`, which runs this many too.
SEEDS ?= 300

VERIFIERS ?= 2
COMPOSE   ?= $(if $(shell docker compose version 2>/dev/null),docker compose,docker-compose)

# A variant is one way to compile, with its own directory under build/.
VARIANT ?= release
FLAGS_release := -flto=auto -fno-plt
FLAGS_asan    := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FLAGS_tsan    := -fsanitize=thread
FLAGS_fuzz    := $(FLAGS_asan) -fsanitize=fuzzer-no-link

# Only with GNU's extensions does gcc write the counters before an exec.
FLAGS_coverage := --coverage -O0 -std=gnu11 -Wl,--exclude-libs,libgcov.a

# Python cannot load a library that was built with a sanitizer.
LOADABLE := $(filter release coverage,$(VARIANT))

# These objects also go into shared libraries, which export only what they mark.
CODE := $(if $(LOADABLE),-fPIC -fvisibility=hidden)

GENERATED := build/generated
OUT := build/$(VARIANT)
BIN := $(if $(filter release,$(VARIANT)),bin,$(OUT)/bin)

LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -Iservices -isystem $(GENERATED) \
            $(FLINT_PREFIX:%=-isystem %/include)
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wformat=2 $(if $(CI),-Werror)
COMPILE   = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(FLAGS_$(VARIANT)) $(CODE) -pthread
LINK     := $(CC) $(CFLAGS) $(FLAGS_$(VARIANT)) $(LDFLAGS) -pthread

# Before FLINT 3, Arb was a library of its own.
ifdef FLINT_PREFIX
ARB_LIBS ?= -L$(FLINT_PREFIX)/lib -Wl,-rpath,$(FLINT_PREFIX)/lib -lflint
else
ARB_LIBS ?= $(if $(wildcard /usr/include/acb.h),-lflint-arb) -lflint
endif
NETWORK_LIBS := -lnng -lprotobuf-c -lmicrohttpd -lgnutls -lcurl -ljansson -lyaml -lsqlite3 -ldl

# A program loads only the libraries that it calls. FLINT's 8,000 symbols are found soonest first.
LIBS = -Wl,--as-needed $(ARB_LIBS) $(NETWORK_LIBS) -lgmp -lpcre2-8 -lunistring -lcsv -lz -lm $(LDLIBS)

sources_in = $(sort $(shell find $(1) -name '*.c'))
objects_of = $(patsubst %.c,$(OUT)/%.o,$(1))

SERVICES   := $(notdir $(wildcard services/*))
PROGRAMS   := $(addprefix $(BIN)/,rollyard rollyard-cluster $(SERVICES:%=rollyard-%))
MESSAGES   := $(patsubst %.proto,$(GENERATED)/%.pb-c.c,$(wildcard proto/*.proto))
EMBEDDED   := $(patsubst %,$(GENERATED)/%.inc,$(shell find services -name '*.py') \
                  $(wildcard $(addprefix common/cluster/page/*.,html css js)))
BESIDE     := $(BIN)/.lib
FOUND      := $(GENERATED)/onnxruntime_found.h
LIBRARY    := $(OUT)/librollyard.a
OLD_NNG    := common/rpc/old_nng.c
SHARED     := $(filter-out %/main.c $(OLD_NNG),$(call sources_in,common services)) $(MESSAGES)
CLI        := $(filter-out %/hand_over.c,$(wildcard clients/cli/*.c))
C_CLIENT   := $(wildcard clients/c/*.c)
UNIT_TESTS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/unit/test_*.c))
FUZZERS    := $(patsubst %.c,$(OUT)/%,$(wildcard tests/fuzz/fuzz_*.c))
BENCH_AIDS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/bench/*.c))
SIMULATION := $(OUT)/tests/simulation/simulate
FAKE_GPU   := build/fake-gpu/libnvidia-ml.so.1 build/fake-gpu/libcuda.so.1
C_FILES    := $(sort $(shell find $(wildcard common services clients tests) -name '*.[ch]'))
FORMATTED  := $(C_FILES) $(wildcard tests/bench/*.cc)

VERSION   := $(shell sed -n 's/.*RY_VERSION "\(.*\)"/\1/p' common/base/version.h)
C_LIBRARY := $(OUT)/librollyard.so.0

IMPORTABLE     := $(if $(filter release,$(VARIANT)),clients,$(OUT))/python
PACKAGE        := $(IMPORTABLE)/rollyard
EXTENSION      := $(PACKAGE)/_native.abi3.so
PYTHON_INCLUDE  = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

VENV   := build/venv
PYTEST := ROLLYARD=$(BIN)/rollyard ROLLYARD_TEST_DATA=$(DATA) $(VENV)/bin/pytest

# Tests spend much of their time waiting for services.
SIDE_BY_SIDE ?= --numprocesses 3 --dist loadfile

# Debian's FLINT loads a GPL library through NTL, so wheels take conda-forge's, which does not.
WHEEL_FLINT := $(abspath $(or $(FLINT_PREFIX),build/flint))

LAUNCHERS := build/launchers
TRAINERS  := build/trainers
NEWEST_TRAINERS := build/newest-trainers

# A checkout of THUDM/slime, which is not on PyPI. Without one, `make test-trainers` skips its tests.
export SLIME ?=

KUBERNETES_BIN ?= build/kubernetes/bin

LLAMA        := build/llama.cpp
LLAMA_SERVER ?= $(LLAMA)/bin/llama-server
ENGINE_MODEL := build/SmolLM2-135M-Instruct.gguf

# Ray would listen on every interface, so all of it runs in a network namespace of its own.
ISOLATED := unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' -

# Packages come first, so the compiling is left to a second, parallel make.
BUILD := $(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: all help demo install native wheel onnxruntime up show-token down upgrade backup restore clean
.PHONY: test test-data test-compose test-deploy test-kubernetes test-browser test-alerts test-asan \
        test-tsan test-launchers test-trainers test-wheel test-engine test-learning test-full \
        coverage simulate chaos soak fuzz lint format
.PHONY: bench bench-python bench-cluster bench-ceiling bench-tls bench-scale bench-rewards \
        bench-code bench-plan bench-rollouts bench-selfplay
.PHONY: programs test-programs fuzzers messages package extension c-library look-again beside \
        under-load token
.DELETE_ON_ERROR:
.SECONDARY:

# With the C library, so that `sudo make install` leaves no file of root's in build/.
all: ## Build the command and the four services, in bin/
	@scripts/install-packages build
	@scripts/onnxruntime try
	+@$(BUILD) programs $(if $(LOADABLE),c-library)

onnxruntime: ## Fetch ONNX Runtime from conda-forge, for self-play, if the system has none
	@scripts/onnxruntime fetch

native: ## Build the Python package in place, for PYTHONPATH=clients/python
	@scripts/install-packages build python
	@scripts/onnxruntime try
	+@$(BUILD) package

help: ## List these targets
	@sed -n 's/^\([a-z -]*\):.*## /\1\t/p' Makefile | expand -t 16

demo: all ## Score the example file through the services, explain a verdict, and plan
	@scripts/demo
	@echo
	bin/rollyard check '\frac{\sqrt{2}}{2}' 'So the answer is $$\boxed{\frac{1}{\sqrt 2}}$$.'
	@echo
	bin/rollyard plan --hosts a,b,c,d --gpus-per-node 8 --batch-size 96 --repeat-times 8 --tp 2

install: all ## Copy the programs, the C library and the manual to DESTDIR/PREFIX
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/bin' $(PROGRAMS)
	$(if $(wildcard $(BESIDE)/*),install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib/rollyard' $(BESIDE)/*)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(C_LIBRARY)
	ln -sf $(notdir $(C_LIBRARY)) '$(DESTDIR)$(PREFIX)/lib/librollyard.so'
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include' clients/c/rollyard.h
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' clients/c/rollyard.pc.in | \
	    install -D -m 644 /dev/stdin '$(DESTDIR)$(PREFIX)/lib/pkgconfig/rollyard.pc'
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/rollyard' LICENSE README.md CHANGELOG.md
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/rollyard/docs' docs/*

wheel: ## Build a self-contained Python wheel, in dist/
	@scripts/install-packages build python test
	+@$(BUILD) $(VENV)/wheel.stamp $(if $(FLINT_PREFIX),,build/flint/lib/libflint.so)
	@rm -rf build/setuptools dist/rollyard-*.whl
	FLINT_PREFIX=$(WHEEL_FLINT) $(VENV)/bin/pip wheel --quiet --disable-pip-version-check --no-deps \
	    --wheel-dir build/setuptools/wheel .
	$(VENV)/bin/python scripts/bundle_wheel.py build/setuptools/wheel/*.whl $(WHEEL_FLINT) dist

# An image that the user has named may be their own, so it is built only if there is none.
NAMES_IMAGE = $(or $(ROLLYARD_IMAGE),$(shell grep -Es '^ *(export +)?ROLLYARD_IMAGE *[=:] *[^[:space:]]' .env))

up: token ## Build the image, and start the cluster with VERIFIERS replicas
	$(COMPOSE) up --detach $(if $(NAMES_IMAGE),,--build) --scale reward-verifier=$(VERIFIERS)
	@$(COMPOSE) exec -T rollout-manager rollyard status --healthy 60s
	@echo "The manager is at $$($(COMPOSE) exec -T rollout-manager printenv ROLLYARD_TLS_CERT >/dev/null \
	    && echo https || echo http)://$$($(COMPOSE) port rollout-manager 8080). Its token is in .env."

show-token: ## Print the running cluster's token
	@$(COMPOSE) exec -T rollout-manager printenv ROLLYARD_TOKEN

down: token ## Stop the cluster, and keep its volumes
	$(COMPOSE) down

upgrade: ## Move the running cluster to the image and settings in .env, a container at a time
	@COMPOSE='$(COMPOSE)' deploy/upgrade

backup restore: ## Copy the cluster's volumes to the folder BACKUP, or back from it
	@COMPOSE='$(COMPOSE)' deploy/$@ "$$BACKUP"

token:
	@scripts/ensure-token .env

test: ## Run the unit, system and Python tests
	@scripts/install-packages build python test
	@scripts/onnxruntime try
	+@$(BUILD) test-programs $(VENV)/test.stamp $(if $(LOADABLE),package c-library)
	@for test in $(UNIT_TESTS); do $$test || exit 1; done
	$(SIMULATION) --seeds $(SEEDS)
	SIMULATION=$(SIMULATION) $(PYTEST) $(SIDE_BY_SIDE) tests/system
	$(if $(LOADABLE),PYTHONPATH=$(abspath $(IMPORTABLE)) $(PYTEST) $(SIDE_BY_SIDE) tests/python)

# The test that is left out limits the size of files, which would cut the counters' short.
coverage: export PYTEST_ADDOPTS += \
    --deselect 'tests/system/test_rollout_durability.py::test_a_file_that_cannot_grow_stops_the_job_cleanly[4]'
coverage: export GCOV_ERROR_FILE := $(abspath build/coverage/gcov.log)
coverage: ## Run those tests, and report which lines of C they reach
	@mkdir -p build/coverage/python
	@find build/coverage -name '*.gcda' -delete
	@rm -rf build/coverage/python/rollyard
	@tar -C clients/python --exclude bin --exclude '*.so' -c rollyard | tar -C build/coverage/python -x
	+@$(MAKE) --no-print-directory test VARIANT=coverage
	@$(VENV)/bin/python -m tests.support.line_coverage build/coverage

simulate: ## Simulate a cluster's faults for SEEDS seeds, or trace the seed REPLAY
	@scripts/install-packages build
	+@$(BUILD) $(SIMULATION)
	@$(SIMULATION) $(if $(REPLAY),--replay $(REPLAY),--seeds $(SEEDS))

test-data: all ## Check accuracy on the real data in DATA
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp
	$(PYTEST) --capture=no tests/accuracy

test-compose: ## Build the image, and test the compose stack on Docker
	+@$(MAKE) --no-print-directory test-deploy ONLY=test_compose.py

test-deploy: ## That, and three network namespaces, and random kills under load
	@scripts/install-packages build test cluster
	+@$(BUILD) programs $(VENV)/test.stamp
	$(PYTEST) tests/external/deploy/$(ONLY)

test-kubernetes: ## Apply deploy/kubernetes to a real API server, and run its pods in Docker
	@scripts/install-packages build test cluster kubernetes
	+@$(BUILD) programs $(FAKE_GPU) $(VENV)/test.stamp
	+@$(if $(shell command -v micromamba),$(BUILD) $(KUBERNETES_BIN)/kube-apiserver)
	KUBERNETES_BIN=$(KUBERNETES_BIN) $(PYTEST) tests/external/kubernetes/$(ONLY)

chaos: ## Kill, pause and disconnect the compose stack's containers FAULTS times, under load
	+@FAULTS=$(FAULTS) SEED=$(SEED) $(MAKE) --no-print-directory under-load ONLY=test_chaos.py

soak: ## Run that load for MINUTES, and see that memory, descriptors and threads stay flat
	+@MINUTES=$(MINUTES) $(MAKE) --no-print-directory under-load ONLY=test_soak.py

under-load:
	@scripts/install-packages build python test cluster
	+@$(BUILD) package $(VENV)/test.stamp
	PYTHONPATH=$(abspath clients/python) $(PYTEST) -s tests/external/chaos/$(ONLY)

# Isolated, as Chromium drops its requests whenever an interface comes or goes, as Docker's do.
test-browser: all ## Test the status page in headless Chromium
	@scripts/install-packages test browser
	+@$(BUILD) $(VENV)/test.stamp
	+@$(BUILD) $(VENV)/browser.stamp
	$(ISOLATED) env $(PYTEST) tests/external/browser/$(ONLY)

test-alerts: all ## Test the Prometheus rules, and /metrics, with promtool
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp $(if $(shell command -v promtool),,build/promtool/usr/bin/promtool)
	PATH="$$PATH:$(abspath build/promtool/usr/bin)" $(PYTEST) tests/external/alerts

test-launchers: ## Give plans and requests to the real torch, Ray, vLLM, SGLang, verl and Trinity-RFT (10 GB)
	@scripts/install-packages build test cluster
	+@$(BUILD) programs $(FAKE_GPU) $(LAUNCHERS)/installed.stamp
	$(ISOLATED) env ROLLYARD=$(BIN)/rollyard $(LAUNCHERS)/bin/pytest tests/external/launchers/$(ONLY)

TEST_TRAINERS = $(ISOLATED) env ROLLYARD=$(BIN)/rollyard ROLLYARD_TEST_DATA=$(DATA) \
    PYTHONPATH=$(abspath clients/python) $(1)/bin/python -m pytest tests/external/trainers/$(ONLY)

test-trainers: ## Run the adapters in the pinned and the newest TRL, verl, OpenRLHF and Trinity-RFT, and in SLIME
	@scripts/install-packages build python test cluster
	+@$(BUILD) package $(TRAINERS)/installed.stamp
	$(call TEST_TRAINERS,$(TRAINERS))
	@scripts/newest-trainers $(TRAINERS) $(NEWEST_TRAINERS)
	$(call TEST_TRAINERS,$(NEWEST_TRAINERS))

test-wheel: all wheel ## Install the wheel, and the repository by its git URL, and use them elsewhere
	@scripts/install-packages git
	+@$(BUILD) $(VENV)/test.stamp
	$(PYTEST) tests/external/wheel/$(ONLY)

test-engine: all ## Run rollouts on a real llama.cpp server, with a small real model
	@scripts/install-packages test cluster
	+@$(BUILD) $(VENV)/test.stamp
	+@$(BUILD) $(ENGINE_MODEL) $(if $(shell command -v micromamba),$(LLAMA_SERVER))
	LLAMA_SERVER=$(LLAMA_SERVER) ENGINE_MODEL=$(ENGINE_MODEL) $(PYTEST) -s tests/external/engine/$(ONLY)

test-learning: native ## Train the self-play example on Connect Four, and see that it learns (6 GB)
	+@$(BUILD) build/selfplay/installed.stamp
	PYTHONPATH=$(abspath clients/python) build/selfplay/bin/pytest tests/external/learning

test-asan: ## Run the tests under AddressSanitizer and UndefinedBehaviorSanitizer
	+@$(MAKE) --no-print-directory test VARIANT=asan

test-tsan: ## Run the tests under ThreadSanitizer
	+@$(MAKE) --no-print-directory test VARIANT=tsan

test-full: ## Run every check, with a minute of fuzzing for each parser
	+@for target in lint test test-data test-asan test-tsan test-deploy test-launchers test-trainers \
	        test-browser test-alerts \
	        test-kubernetes chaos soak test-wheel test-engine test-learning fuzz; do \
	    $(MAKE) --no-print-directory $$target FUZZ_SECONDS=60 ANALYZER_NODES=225000 || exit 1; done
	+@$(MAKE) --no-print-directory simulate SEEDS=10000

lint: ## Check format, run clang-tidy, ruff and mypy
	@scripts/install-packages build python test lint
	+@$(BUILD) messages $(VENV)/lint.stamp
	@echo clang-format; clang-format --dry-run --Werror $(FORMATTED)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	@echo clang-tidy; printf '%s\n' $(filter %.c,$(C_FILES)) | \
	    xargs -P $(JOBS) -I {} clang-tidy --quiet {} -- $(LANGUAGE) \
	        -isystem $(PYTHON_INCLUDE) -fno-caret-diagnostics \
	        -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

format: ## Rewrite the sources in the project's format
	@scripts/install-packages test lint
	+@$(BUILD) $(VENV)/lint.stamp
	@clang-format -i $(FORMATTED)
	$(VENV)/bin/ruff format .

fuzz: ## Fuzz each parser for FUZZ_SECONDS
	@scripts/install-packages build test fuzz
	+@$(BUILD) fuzzers VARIANT=fuzz CC=clang
	+@$(BUILD) $(VENV)/test.stamp
	$(VENV)/bin/python -m tests.fuzz.run --seconds $(FUZZ_SECONDS) --jobs $(JOBS) --only '$(ONLY)' build/fuzz

bench: all ## Time Rollyard and Math-Verify side by side on ROWS
	@scripts/install-packages test bench
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/bench.stamp
	$(VENV)/bin/python -m tests.bench.speed --aids $(OUT)/tests/bench bin/rollyard '$(ROWS)'

bench-python: native ## The same from Python, on one core
	@scripts/install-packages test
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/bench.stamp
	PYTHONPATH=clients/python $(VENV)/bin/python -m tests.bench.python --aids $(OUT)/tests/bench '$(ROWS)'

bench-cluster: all ## Time the services against Math-Verify on Ray, on ROWS
	@scripts/install-packages test bench
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/bench.stamp
	+@$(BUILD) $(VENV)/ray.stamp
	$(ISOLATED) $(VENV)/bin/python -m tests.bench.cluster --aids $(OUT)/tests/bench '$(ROWS)'

bench-ceiling: all ## Find a manager's CPU time for a request, a row and a byte
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp
	$(VENV)/bin/python -m tests.bench.ceiling

bench-tls: all ## Time the services in clear, and with TLS on nng, on REST and on both, on ROWS
	@scripts/install-packages test bench
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/bench.stamp
	$(VENV)/bin/python -m tests.bench.tls --aids $(OUT)/tests/bench '$(ROWS)'

bench-scale: all ## Find the scheduler's cost for 100 real verifiers, and for up to 1,000 simulated nodes
	@scripts/install-packages test
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/test.stamp
	$(VENV)/bin/python -m tests.bench.scale --aids $(OUT)/tests/bench

bench-rewards: all ## Time Python rewards against Ray, their scaling, and math beside a full code pool
	@scripts/install-packages test bench
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/bench.stamp
	+@$(BUILD) $(VENV)/ray.stamp
	$(ISOLATED) $(VENV)/bin/python -m tests.bench.rewards --aids $(OUT)/tests/bench --only '$(ONLY)' '$(ROWS)'

bench-code: all ## Time the scorer code against the human-eval package, on HumanEval in DATA
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/human-eval.stamp
	$(VENV)/bin/python -m tests.bench.code bin/rollyard '$(DATA)/humaneval.jsonl'

bench-plan: all ## Time plans for clusters of growing size
	@scripts/install-packages test
	+@$(BUILD) $(BENCH_AIDS) $(VENV)/test.stamp
	$(VENV)/bin/python -m tests.bench.plan --aids $(OUT)/tests/bench

bench-rollouts: all ## Measure rollouts on simulated engines, with the lengths of ROWS
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/aiohttp.stamp
	$(VENV)/bin/python -m tests.bench.rollouts --only '$(ONLY)' '$(ROWS)'

bench-selfplay: native ## Time self-play on a simulated GPU, against ONNX Runtime alone and OpenSpiel (6 GB)
	@scripts/install-packages test c++
	+@$(BUILD) build/selfplay/installed.stamp
	PYTHONPATH=clients/python build/selfplay/bin/python -m tests.bench.selfplay --only '$(ONLY)' bin/rollyard

clean: ## Remove everything that was built
	rm -rf bin build dist $(PACKAGE)/bin $(EXTENSION)

programs: $(PROGRAMS)
test-programs: $(PROGRAMS) $(UNIT_TESTS) $(SIMULATION) $(FAKE_GPU)
fuzzers: $(FUZZERS)
messages: $(MESSAGES) $(EMBEDDED) $(FOUND)
c-library: $(C_LIBRARY)
extension: $(EXTENSION)

package: $(PROGRAMS) $(EXTENSION)
	@mkdir -p $(PACKAGE)/bin
	@ln -sfr $(PROGRAMS) $(PACKAGE)/bin

$(MESSAGES) &: $(wildcard proto/*.proto)
	@mkdir -p $(GENERATED)
	@echo "  PROTO $^"
	@protoc --c_out=$(GENERATED) $^

# The Python that a service runs, and its page, are part of its program: these bytes fill a C array.
$(EMBEDDED): $(GENERATED)/%.inc: %
	@mkdir -p $(@D)
	@od -An -v -td1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

# It is rewritten only when the answer changes, and then what includes it is compiled again.
$(FOUND): look-again
	@mkdir -p $(@D)
	@CC='$(CC)' scripts/onnxruntime header $@

$(OUT)/$(GENERATED)/%.o: WARNINGS :=
$(OUT)/%.o: %.c Makefile | $(MESSAGES) $(EMBEDDED) $(FOUND)
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(COMPILE) -MD -MP -c $< -o $@

$(LIBRARY): $(call objects_of,$(SHARED))
	@rm -f $@
	@$(AR) qcs $@ $^

define link
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) -o $@
endef

# Why there are two is told in clients/cli/cli.h.
$(BIN)/rollyard: $(call objects_of,$(CLI) clients/cli/hand_over.c) $(LIBRARY)
	$(link)

$(BIN)/rollyard-cluster: $(call objects_of,$(CLI) $(call sources_in,clients/cli/cluster) $(OLD_NNG)) \
        $(LIBRARY)
	$(link)

$(BIN)/rollyard-%: $(OUT)/services/%/main.o $(call objects_of,$(OLD_NNG)) $(LIBRARY)
	$(link)

# A fetched ONNX Runtime is found beside the programs that play. A pip install takes pip's instead.
ifndef FOR_PIP
PLAYERS := $(BIN)/rollyard-cluster $(BIN)/rollyard-rollout-manager
$(PLAYERS): private LDLIBS += -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/.lib:$$ORIGIN/../lib/rollyard'
$(BENCH_AIDS): private LDLIBS += -Wl,--disable-new-dtags,-rpath,$(abspath $(BESIDE))
$(PLAYERS) $(BENCH_AIDS): | beside
endif

beside:
	@CC='$(CC)' scripts/onnxruntime links $(BESIDE)

$(C_LIBRARY): private LDLIBS += -shared -Wl,-soname,$(@F),-z,defs
$(C_LIBRARY): $(call objects_of,$(C_CLIENT)) $(LIBRARY)
	$(link)

$(OUT)/clients/python/%.o: private LANGUAGE += -isystem $(PYTHON_INCLUDE)
$(EXTENSION): private LDLIBS += -shared -Wl,-Bsymbolic
$(EXTENSION): $(call objects_of,$(wildcard clients/python/*.c) $(C_CLIENT)) $(LIBRARY)
	$(link)

$(UNIT_TESTS): LDLIBS += -lcmocka
$(OUT)/tests/unit/test_pipeline: LDLIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(OUT)/tests/unit/test_game_pool: LDLIBS += -Wl,--wrap=malloc,--wrap=calloc
$(FUZZERS): LDLIBS += -fsanitize=fuzzer
$(UNIT_TESTS) $(FUZZERS) $(BENCH_AIDS): %: %.o $(LIBRARY)
	$(link)

$(SIMULATION): $(call objects_of,$(wildcard tests/simulation/*.c)) $(LIBRARY)
	$(link)

$(FAKE_GPU): build/fake-gpu/%.so.1: tests/fakes/gpu/%.c
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) -shared -fPIC $< -o $@

$(VENV)/bin/pip:
	@$(PYTHON) -m venv $(VENV)

$(VENV)/%.stamp: tests/requirements/%.txt | $(VENV)/bin/pip
	@echo "Installing Python packages into $(VENV):" $$(cat $<)
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

$(LLAMA)/bin/llama-server:
	micromamba create --yes --quiet --prefix $(abspath $(LLAMA)) --channel conda-forge 'llama.cpp=9222=cpu*'

build/kubernetes/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix $(abspath build/kubernetes) --channel conda-forge \
	    kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd

# Unpacked and not installed: Debian 12 has it only in the server's package, which starts a service.
build/promtool/usr/bin/promtool:
	@mkdir -p build/promtool
	cd build/promtool && { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; } && \
	    dpkg-deb --extract *.deb . && rm *.deb && touch usr/bin/promtool

build/flint/lib/libflint.so:
	@command -v micromamba >/dev/null || \
	    { echo "Install micromamba, or set FLINT_PREFIX to a FLINT 3 without NTL." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(WHEEL_FLINT) --channel conda-forge 'libflint=3.5.0'

$(ENGINE_MODEL): tests/external/engine/model.py $(VENV)/engine.stamp
	$(VENV)/bin/python -m tests.external.engine.model $@

# The trainers' own requirements conflict, and only a part of their code is run.
build/%/installed.stamp: tests/requirements/%.txt tests/requirements/%-alone.txt
	@echo "Installing Python packages into $(@D):" $$(cat $^ | grep ==)
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps -r $(word 2,$^)
	@touch $@

-include $(patsubst %.c,$(OUT)/%.d,$(filter %.c,$(C_FILES)))
