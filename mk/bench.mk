# Benchmarks. Each runs one module of tests/bench.

BENCH_AIDS := $(patsubst %.c,$(OUT)/%,$(wildcard tests/bench/*.c))
AIDS       := --aids $(OUT)/tests/bench

# $(1): Debian packages. $(2): files of tests/requirements. $(3): the module and its arguments.
# $(4): what to start Python with. pip runs once at a time, as the files share an environment.
define benchmark
	@scripts/install-packages test $(1)
	+@$(BUILD) $(BENCH_AIDS)
	+@for name in $(2); do $(BUILD) $(VENV)/$$name.stamp || exit 1; done
	$(4) $(VENV)/bin/python -m tests.bench.$(3)
endef

bench: all ## Time Rollyard and Math-Verify side by side on ROWS
	$(call benchmark,bench,bench,speed $(AIDS) bin/rollyard '$(ROWS)')

bench-python: native ## Time the Python package and Math-Verify on one core, on ROWS
	$(call benchmark,,bench,python $(AIDS) '$(ROWS)',PYTHONPATH=clients/python)

bench-cluster: all ## Time the services against Math-Verify on Ray, on ROWS
	$(call benchmark,bench,bench ray,cluster $(AIDS) '$(ROWS)',$(ISOLATED))

bench-ceiling: all ## Find a manager's CPU time for a request, a row and a byte
	$(call benchmark,,test,ceiling)

bench-tls: all ## Time the services in clear, and with TLS on nng, on REST and on both, on ROWS
	$(call benchmark,bench,bench,tls $(AIDS) '$(ROWS)')

bench-scale: all ## Find the scheduler's cost for 100 real verifiers, and for up to 1,000 simulated nodes
	$(call benchmark,,test,scale $(AIDS))

bench-rewards: all ## Time Python rewards against Ray, their scaling, and math beside a full code pool
	$(call benchmark,bench,bench ray,rewards $(AIDS) --only '$(ONLY)' '$(ROWS)',$(ISOLATED))

bench-code: all ## Time the scorer code against the human-eval package, on HumanEval in DATA
	$(call benchmark,,human-eval,code bin/rollyard '$(DATA)/humaneval.jsonl')

bench-sessions: all ## Time and weigh 1,000 sessions of the python tool (3 GB)
	+@$(BUILD) $(OUT)/tests/bench/session_times
	$(OUT)/tests/bench/session_times

bench-plan: all ## Time plans for clusters of growing size
	$(call benchmark,,test,plan $(AIDS))

bench-rollouts: all ## Measure rollouts on simulated engines, with the lengths of ROWS
	$(call benchmark,,aiohttp,rollouts --only '$(ONLY)' '$(ROWS)')

bench-training: all ## Measure training loops on simulated engines: overlap, 2,000 steps, 10 million prompts
	$(call benchmark,,aiohttp,training --only '$(ONLY)' '$(ROWS)')

bench-gateway: all ## Measure episodes beside rllm-model-gateway and OpenEnv's capture server, on a mock vLLM
	@scripts/install-packages test
	+@$(BUILD) build/gateways/installed.stamp
	build/gateways/bin/python -m tests.bench.gateway --only '$(ONLY)'

build/gateways/installed.stamp: tests/requirements/gateways.txt
	@echo "Installing Python packages into $(@D):" $$(cat $<)
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

bench-selfplay: native ## Time self-play on a simulated GPU, against ONNX Runtime alone and OpenSpiel (6 GB)
	@scripts/install-packages test c++
	+@$(BUILD) build/selfplay/installed.stamp
	PYTHONPATH=clients/python build/selfplay/bin/python -m tests.bench.selfplay --only '$(ONLY)' bin/rollyard

$(BENCH_AIDS): private LDLIBS += -Wl,--disable-new-dtags,-rpath,$(abspath $(BESIDE))
$(BENCH_AIDS): %: %.o $(LIBRARY) | beside
	$(link)

.PHONY: bench bench-python bench-cluster bench-ceiling bench-tls bench-scale bench-rewards \
        bench-code bench-plan bench-rollouts bench-training bench-gateway bench-sessions bench-selfplay
