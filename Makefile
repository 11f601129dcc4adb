# `make help` lists the targets. Each installs the Debian packages that it lacks, and says so first.

PREFIX  ?= /usr/local
DESTDIR ?=
CFLAGS  ?= -O2 -g
JOBS    ?= $(shell nproc)
PYTHON  ?= $(firstword $(wildcard /usr/bin/python3) python3)

# Real generations and golds, for `make test-data` and `make bench`. Nothing else needs them.
DATA ?= ../shared/data
ROWS ?= $(DATA)/generations.jsonl.gz

# Packages come first, so the compiling is left to a second, parallel make.
BUILD := $(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

include mk/build.mk mk/test.mk mk/bench.mk mk/deploy.mk

.DEFAULT_GOAL := all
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
	@sed -n 's/^\([a-z -]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 16

demo: all ## Score the example file through the services, explain a verdict, and plan
	@scripts/demo
	@echo
	bin/rollyard check '\frac{\sqrt{2}}{2}' 'So the answer is $$\boxed{\frac{1}{\sqrt 2}}$$.'
	@echo
	bin/rollyard plan --hosts a,b,c,d --gpus-per-node 8 --batch-size 96 --repeat-times 8 --tp 2

clean: ## Remove everything that was built
	rm -rf bin build dist $(PACKAGE)/bin $(EXTENSION)

.PHONY: all onnxruntime native help demo clean
