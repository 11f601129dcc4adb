# Installing, the wheel, and running the compose stack.

VERIFIERS ?= 2
COMPOSE   ?= $(if $(shell docker compose version 2>/dev/null),docker compose,docker-compose)

# Debian's FLINT loads a GPL library through NTL, so wheels take conda-forge's, which does not.
WHEEL_FLINT := $(abspath $(or $(FLINT_PREFIX),build/flint))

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

build/flint/lib/libflint.so:
	@command -v micromamba >/dev/null || \
	    { echo "Install micromamba, or set FLINT_PREFIX to a FLINT 3 without NTL." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(WHEEL_FLINT) --channel conda-forge 'libflint=3.5.0'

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

.PHONY: install wheel up show-token down upgrade backup restore token
