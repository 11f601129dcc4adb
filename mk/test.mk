# Tests, lint and fuzzing, and the tools that they install under build/.

FUZZ_SECONDS ?= 600

# How far clang's analyzer explores each function. `make test-full` goes as far as clang's default.
ANALYZER_NODES ?= 25000

# For `make chaos` and `make soak`.
FAULTS  ?= 200
SEED    ?= 1
MINUTES ?= 20

# For `make simulate`, and for `make test`, which runs this many too.
SEEDS ?= 300

UNIT_TESTS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/unit/test_*.c))
FUZZERS    := $(patsubst %.c,$(OUT)/%,$(wildcard tests/fuzz/fuzz_*.c))
SIMULATION := $(OUT)/tests/simulation/simulate
TRAINING_SIMULATION := $(OUT)/tests/simulation/training/simulate

# The second switches between stacks in one thread, which ThreadSanitizer cannot follow.
SIMULATIONS := $(SIMULATION) $(if $(filter tsan,$(VARIANT)),,$(TRAINING_SIMULATION))

CHAT_DRIVER := $(OUT)/tests/external/chat/driver

FAKE_GPU   := build/fake-gpu/libnvidia-ml.so.1 build/fake-gpu/libcuda.so.1
FORMATTED  := $(C_FILES) $(wildcard tests/bench/*.cc)

VENV   := build/venv
PYTEST := ROLLYARD=$(BIN)/rollyard ROLLYARD_TEST_DATA=$(DATA) $(VENV)/bin/pytest

# Tests spend much of their time waiting for services.
SIDE_BY_SIDE ?= --numprocesses 3 --dist loadfile

LAUNCHERS := build/launchers
TRAINERS  := build/trainers
NEWEST_TRAINERS := build/newest-trainers

# A checkout of THUDM/slime, which is not on PyPI. Without one, `make test-trainers` skips its tests.
export SLIME ?=

TRL_VERSION := 1.21.0
TRL_WHEEL   := build/templates/trl-$(TRL_VERSION)-py3-none-any.whl

KUBERNETES_BIN ?= build/kubernetes/bin

LLAMA        := build/llama.cpp
LLAMA_SERVER ?= $(LLAMA)/bin/llama-server
SMALL_MODEL  := build/SmolLM2-135M-Instruct
ENGINE_MODEL := $(SMALL_MODEL).gguf
SGLANG       := build/sglang

# The `vllm` command of a build for the CPU. Its makers have none on PyPI; without one its tests are skipped.
export VLLM ?=

# Ray, SGLang and vLLM would listen on every interface, so they run in a network namespace of their own.
ISOLATED := unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' -

test: ## Run the unit, system and Python tests
	@scripts/install-packages build python test
	@scripts/onnxruntime try
	+@$(BUILD) test-programs $(VENV)/test.stamp $(if $(LOADABLE),package c-library)
	@for test in $(UNIT_TESTS); do $$test || exit 1; done
	@for program in $(SIMULATIONS); do $$program --seeds $(SEEDS) || exit 1; done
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

simulate: ## Simulate a cluster's and a training run's faults for SEEDS seeds, or trace the seed REPLAY
	@scripts/install-packages build
	+@$(BUILD) $(SIMULATIONS)
	@for program in $(SIMULATIONS); do \
	    $$program $(if $(REPLAY),--replay $(REPLAY),--seeds $(SEEDS)) || exit 1; done

test-data: all ## Check accuracy on the real data in DATA
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp
	$(PYTEST) --capture=no tests/accuracy

test-episodes: all ## Hold 10,000 seeded episodes, with retries, updates and kills, against the engine's log
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp
	EPISODE_SEEDS=50 $(PYTEST) --capture=no tests/system/test_episode_stress.py

test-templates: all ## Run episodes under the real chat templates in TRL's package
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp $(TRL_WHEEL)
	TRL_WHEEL=$(TRL_WHEEL) $(PYTEST) --capture=no tests/external/templates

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

MCP_RELEASES := build/mcp-2 build/mcp-1

test-mcp: all ## Run the built-in loop's tools on real MCP servers, of the old and the new revisions
	@scripts/install-packages test
	+@$(BUILD) $(VENV)/test.stamp $(MCP_RELEASES:%=%/installed.stamp)
	$(PYTEST) tests/external/mcp/$(ONLY)

$(MCP_RELEASES:%=%/installed.stamp): build/%/installed.stamp: tests/requirements/%.txt
	@echo "Installing Python packages into $(@D):" $$(grep == $<)
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

test-launchers: ## Give plans and requests to the real torch, Ray, vLLM, SGLang, verl and Trinity-RFT (10 GB)
	@scripts/install-packages build test cluster
	+@$(BUILD) programs $(FAKE_GPU) $(LAUNCHERS)/installed.stamp
	$(ISOLATED) env ROLLYARD=$(BIN)/rollyard $(LAUNCHERS)/bin/pytest tests/external/launchers/$(ONLY)

test-chat: ## Give the gateway's answers to real SDKs and agent frameworks, and read TRL's templates' calls
	@scripts/install-packages build test cluster
	+@$(BUILD) $(CHAT_DRIVER) build/chat/installed.stamp
	$(ISOLATED) env CHAT_DRIVER=$(CHAT_DRIVER) build/chat/bin/pytest tests/external/chat/$(ONLY)

TEST_TRAINERS = $(ISOLATED) env ROLLYARD=$(BIN)/rollyard ROLLYARD_TEST_DATA=$(DATA) \
    PYTHONPATH=$(abspath clients/python) $(1)/bin/python -m pytest tests/external/trainers/$(ONLY)

test-trainers: ## Run the adapters in the pinned and the newest TRL, verl, OpenRLHF and Trinity-RFT, and in SLIME
	@scripts/install-packages build python test cluster
	+@$(BUILD) package $(TRAINERS)/installed.stamp
	$(call TEST_TRAINERS,$(TRAINERS))
	@scripts/newest-trainers $(TRAINERS) $(NEWEST_TRAINERS)
	$(call TEST_TRAINERS,$(NEWEST_TRAINERS))

test-environments: ## Play episodes in environments that the real openenv package serves
	@scripts/install-packages build python test cluster
	+@$(BUILD) package build/openenv/installed.stamp
	$(ISOLATED) env ROLLYARD=$(BIN)/rollyard PYTHONPATH=$(abspath $(IMPORTABLE)) \
	    build/openenv/bin/python -m pytest tests/external/environments/$(ONLY)

test-wheel: all wheel ## Install the wheel, and the repository by its git URL, and use them elsewhere
	@scripts/install-packages git
	+@$(BUILD) $(VENV)/test.stamp
	$(PYTEST) tests/external/wheel/$(ONLY)

test-engine: ## Run rollouts on real engines, with a small real model: the next two targets
	+@$(MAKE) --no-print-directory test-llama-cpp
	+@$(MAKE) --no-print-directory test-sglang

test-llama-cpp: all ## Run rollouts and the judge on llama.cpp
	@scripts/install-packages test cluster
	+@$(BUILD) $(VENV)/test.stamp
	+@$(BUILD) $(ENGINE_MODEL) $(if $(shell command -v micromamba),$(LLAMA_SERVER))
	LLAMA_SERVER=$(LLAMA_SERVER) ENGINE_MODEL=$(ENGINE_MODEL) $(PYTEST) -s \
	    --ignore tests/external/engine/gpu_engines tests/external/engine/$(ONLY)

TEST_ON_SGLANG = $(ISOLATED) env ROLLYARD=$(BIN)/rollyard SMALL_MODEL=$(SMALL_MODEL) \
    PYTHONPATH=$(abspath $(IMPORTABLE)) $(SGLANG)/bin/python -m pytest

test-sglang: sglang ## Run rollouts and weight sync on SGLang, its router and the vLLM in VLLM, on the CPU (6 GB)
	$(TEST_ON_SGLANG) tests/external/engine/gpu_engines/$(ONLY)

test-grpo: sglang ## Train the GRPO example on SGLang, and see that it learns, and survives kills
	$(TEST_ON_SGLANG) -s tests/external/grpo/$(ONLY)

test-agent: sglang ## Train the agent example on SGLang, and see that it learns to use its tools
	$(TEST_ON_SGLANG) -s tests/external/agent_example/$(ONLY)

test-clients: sglang ## Run episodes of real SDKs and an agent framework on llama.cpp and SGLang
	+@$(BUILD) build/chat/installed.stamp
	+@$(BUILD) $(ENGINE_MODEL) $(if $(shell command -v micromamba),$(LLAMA_SERVER))
	$(ISOLATED) env ROLLYARD=$(BIN)/rollyard PYTHONPATH=$(abspath $(IMPORTABLE)) \
	    LLAMA_SERVER=$(LLAMA_SERVER) ENGINE_MODEL=$(ENGINE_MODEL) \
	    SGLANG_PYTHON=$(SGLANG)/bin/python SMALL_MODEL=$(SMALL_MODEL) \
	    build/chat/bin/python -m pytest tests/external/clients/$(ONLY)

sglang:
	@scripts/install-packages build python test cluster
	+@$(BUILD) package $(SGLANG)/installed.stamp $(SMALL_MODEL)/model.safetensors

test-learning: native ## Train the self-play example on Connect Four, and see that it learns (6 GB)
	+@$(BUILD) build/selfplay/installed.stamp
	PYTHONPATH=$(abspath clients/python) build/selfplay/bin/pytest tests/external/learning

test-asan: ## Run the tests under AddressSanitizer and UndefinedBehaviorSanitizer
	+@$(MAKE) --no-print-directory test VARIANT=asan

test-tsan: ## Run the tests under ThreadSanitizer
	+@$(MAKE) --no-print-directory test VARIANT=tsan

test-full: ## Run every check, with a minute of fuzzing for each parser
	+@for target in lint test test-data test-asan test-tsan test-deploy test-launchers test-trainers \
	        test-browser test-alerts test-chat test-mcp test-environments \
	        test-episodes test-templates \
	        test-kubernetes chaos soak test-wheel test-engine test-clients test-grpo test-agent \
	        test-learning fuzz; do \
	    $(MAKE) --no-print-directory $$target FUZZ_SECONDS=60 ANALYZER_NODES=225000 || exit 1; done
	+@$(MAKE) --no-print-directory simulate SEEDS=10000

lint: ## Check format, run clang-tidy, ruff and mypy
	@scripts/install-packages build python test lint
	+@$(BUILD) messages $(VENV)/lint.stamp
	@echo clang-format; clang-format --dry-run --Werror $(FORMATTED)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	@# Apart, as two examples have a train.py.
	$(VENV)/bin/mypy examples/agent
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

test-programs: $(PROGRAMS) $(UNIT_TESTS) $(SIMULATIONS) $(FAKE_GPU)
fuzzers: $(FUZZERS)

$(UNIT_TESTS): LDLIBS += -lcmocka
$(OUT)/tests/unit/test_pipeline: LDLIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(OUT)/tests/unit/test_game_pool: LDLIBS += -Wl,--wrap=malloc,--wrap=calloc
$(FUZZERS): LDLIBS += -fsanitize=fuzzer
$(UNIT_TESTS) $(FUZZERS) $(CHAT_DRIVER): %: %.o $(LIBRARY)
	$(link)

$(SIMULATION): $(call objects_of,$(wildcard tests/simulation/*.c)) $(LIBRARY)
	$(link)

# Its own files come before the library, and so replace the manager's sockets and verifiers.
SIMULATED_CALLS := clock_gettime fdatasync getrandom pthread_cond_broadcast pthread_cond_clockwait \
    pthread_cond_timedwait pthread_cond_wait pthread_create pthread_detach pthread_mutex_lock \
    pthread_mutex_unlock sem_clockwait sem_post
$(TRAINING_SIMULATION): private LDLIBS += $(SIMULATED_CALLS:%=-Wl,--wrap=%)
$(TRAINING_SIMULATION): $(call objects_of,tests/simulation/main.c \
        $(wildcard tests/simulation/training/*.c)) $(LIBRARY)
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

$(TRL_WHEEL): | $(VENV)/bin/pip
	$(VENV)/bin/pip download --quiet --disable-pip-version-check --no-deps -d $(@D) trl==$(TRL_VERSION)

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

$(SMALL_MODEL)/model.safetensors: | $(VENV)/engine.stamp
	$(VENV)/bin/python -m tests.external.engine.download $(@D)

$(ENGINE_MODEL): tests/external/engine/model.py $(SMALL_MODEL)/model.safetensors $(VENV)/engine.stamp
	$(VENV)/bin/python -m tests.external.engine.model $(SMALL_MODEL) $@

build/openenv/installed.stamp: tests/requirements/openenv.txt
	@echo "Installing Python packages into $(@D):" $$(cat $<)
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# The own requirements of those in *-alone.txt conflict or need a GPU, and only a part of their code is run.
build/%/installed.stamp: tests/requirements/%.txt tests/requirements/%-alone.txt
	@echo "Installing Python packages into $(@D):" $$(cat $^ | grep ==)
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps -r $(word 2,$^)
	@touch $@

.PHONY: test coverage simulate test-data test-compose test-deploy test-kubernetes chaos \
        soak under-load test-browser test-alerts test-chat test-mcp test-launchers test-trainers test-wheel \
        test-agent test-clients \
        test-engine test-llama-cpp test-sglang test-grpo sglang test-learning test-asan test-tsan \
        test-environments test-full lint format fuzz test-programs fuzzers \
        test-episodes test-templates
