# Compiling and linking. Every object depends on this file, and on no other part of the Makefile.

# A FLINT 3 to use in place of the system's, as an absolute path. `make wheel` fetches one if unset.
FLINT_PREFIX ?=

# An ONNX Runtime to use in place of the system's or of one that is fetched, or `none`.
export ONNXRUNTIME_PREFIX ?=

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
CLI        := $(wildcard clients/cli/*.c)
C_CLIENT   := $(wildcard clients/c/*.c)
C_FILES    := $(sort $(shell find $(wildcard common services clients tests) -name '*.[ch]'))

VERSION   := $(shell sed -n 's/.*RY_VERSION "\(.*\)"/\1/p' common/base/version.h)
C_LIBRARY := $(OUT)/librollyard.so.0

IMPORTABLE     := $(if $(filter release,$(VARIANT)),clients,$(OUT))/python
PACKAGE        := $(IMPORTABLE)/rollyard
EXTENSION      := $(PACKAGE)/_native.abi3.so
PYTHON_INCLUDE  = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

programs: $(PROGRAMS)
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

# The same for the sandbox's harness, each module as a struct ry_python_module.
HARNESS := $(patsubst %,$(GENERATED)/%.module,$(wildcard services/reward-verifier/scorers/code/*.py))
messages $(OUT)/services/reward-verifier/scorers/code/harness_sources.o: $(HARNESS)
$(HARNESS): %.module: %.inc
	@{ echo '{"$(basename $(*F))", (const char[]){'; cat $<; echo '0}},'; } > $@

# It is rewritten only when the answer changes, and then what includes it is compiled again.
$(FOUND): look-again
	@mkdir -p $(@D)
	@CC='$(CC)' scripts/onnxruntime header $@

$(OUT)/$(GENERATED)/%.o: WARNINGS :=
$(OUT)/%.o: %.c mk/build.mk | $(MESSAGES) $(EMBEDDED) $(FOUND)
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
$(BIN)/rollyard: $(call objects_of,$(CLI)) $(LIBRARY)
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
$(PLAYERS): | beside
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

-include $(patsubst %.c,$(OUT)/%.d,$(filter %.c,$(C_FILES)))

.PHONY: programs messages c-library extension package beside look-again
