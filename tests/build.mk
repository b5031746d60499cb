# `make test` runs the release build. `make test-all` runs the harness and the CPU variants under ASan
# and UBSan, from a separate build, and adds the tests that are marked `extended`.

SANITIZED = build-sanitized
SANITIZE = -O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# Debian's Python, which sees the packages that `make deps` installs.
PYTHON = /usr/bin/python3
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/bin/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT = $(call objects,tests/unit/scenes.c tests/unit/conformance.c) $(CAL_ENGINE) \
    $(CAL_INPUT) $(CAL_reference)

$(UNIT_TESTS) $(BUILD)/bin/schema_tool: $(BUILD)/bin/%: $(BUILD)/obj/tests/unit/%.o \
    $(UNIT_SUPPORT) $(CAL_LIBRARY_CPU) $(CAL_NO_DEVICE) $(PARENT) $(call objects,tests/unit/simulation.c)
	$(call link,-lcmocka $(CAL_LIBS) $(PARENT_LIBS))

$(BUILD)/bin/test_collector: $(call objects,harness/runtime/cupti/collector.c harness/runtime/cupti/device_launches.c)

# These are used with both sanitized and release programs, so they are built without sanitizers.
TEST_TOOLS = $(BUILD)/bin/forbid $(BUILD)/mocks/libnvidia-ml.so.1 $(BUILD)/mocks/simulated_clock.so
$(BUILD)/mocks/simulated_clock.so: $(BUILD)/obj/tests/cli/simulated_clock.o
	$(call link,-shared)
$(BUILD)/bin/forbid: $(BUILD)/obj/tests/unit/forbid.o
	$(call link)
$(BUILD)/mocks/libnvidia-ml.so.1: $(BUILD)/obj/tests/unit/mock_nvml.o
	$(call link,-shared)

$(BUILD)/bin/gpu_variant: $(BUILD)/obj/tests/unit/gpu_variant.o $(UNIT_SUPPORT) $(CAL_unfused) \
    $(CAL_fused) $(CAL_LIBRARY_CPU) $(CAL_DEVICE)
	$(call link,-lcmocka $(CAL_LIBS) $(CUDA_LIBS) -lcublas)

$(call uses_cuda,tests/unit/driver_declarations.c)

FUZZERS = $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS = 60

$(FUZZERS): $(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(PARENT) \
    $(CAL_ENGINE) $(call objects,$(CAL)/input/*.c $(CAL)/simulator/*.c) \
    $(call objects,harness/runtime/worker/csv.c workloads/geodetic/grid.c)
	$(call link,-fsanitize=fuzzer $(PARENT_LIBS) $(CAL_LIBS))

test test-all test-build test-gpu fuzz: export WERROR = -Werror

.PHONY: test test-all test-build test-gpu test-programs lint fuzz fuzzers
fuzzers: $(FUZZERS)
fuzz: $(PAIRBENCH)
	@$(MAKE) -s $(JOBS) BUILD=$(BUILD)/fuzz CC=clang-22 CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' fuzzers
	@tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS)

# With PYTHONDONTWRITEBYTECODE, each of several hundred step workers would compile these modules.
test-programs: $(CPU_PROGRAMS) $(UNIT_TESTS) $(BUILD)/bin/schema_tool
	$(PYTHON) -m compileall -q $(BUILD)/lib/stepper

# The release build goes through ccache, if it is installed, because the tests' experiments compile the
# same sources again in their own workspaces.
MAKE_CACHED = PATH="/usr/lib/ccache:$$PATH" $(MAKE) -s $(JOBS)
test-build: | $(AFTER_DEPS)
	+@$(MAKE_CACHED) all $(TEST_TOOLS) $(RIG_TOOLS) $(BUILD)/bin/geodetic-proj $(BUILD)/man/pairbench.1 \
	    $(if $(CUDA),$(BUILD)/bin/gpu_variant $(BUILD)/obj/tests/unit/driver_declarations.o)

# loadgroup hands out single tests in order. One process more than there are cores uses the time that
# tests spend waiting.
PYTEST = -m pytest --dist loadgroup --numprocesses $$(($$(nproc) + 1))
test: test-build
	+@$(MAKE_CACHED) test-programs
	@$(PYTHON) $(PYTEST) -m 'not extended'

test-all: test-build
	@$(MAKE) -s $(JOBS) BUILD=$(SANITIZED) CFLAGS='$(SANITIZE)' test-programs
	@TEST_BUILD=$(SANITIZED) $(PYTHON) $(PYTEST)

# A GPU host often has pytest only in the environment that has its frameworks.
GPU_PYTHON = $(shell python3 -c 'import pytest_timeout, xdist' 2>/dev/null && echo python3 || echo $(PYTHON))
test-gpu: | cuda-toolkit $(AFTER_DEPS)
	@$(MAKE) -s $(JOBS) all $(BUILD)/bin/gpu_variant
	@PATH="$(CUDA)/bin:$$PATH" $(GPU_PYTHON) $(PYTEST) --timeout 900 tests/gpu

lint: | $(AFTER_DEPS)
	@scripts/lint $(LANGUAGE) $(if $(CUDA),$(CUDA_INCLUDES))
