# `make help` lists the targets. Workloads add their own rules in workloads/*/build.mk.

MAKEFLAGS += --no-builtin-rules
BUILD = build
CFLAGS ?= -O3 -g1
# The tests and CI set WERROR to -Werror. Elsewhere a later compiler's new warning would stop an
# installation, or the rerun of an old archive.
WARNINGS = -Wall -Wextra $(WERROR) -Wshadow -Wstrict-prototypes -Wmissing-prototypes
# Results are defined to the bit, so nothing may be fused or reordered. Giving up errno and traps
# changes no value, and lets loops with square roots and choices vectorise.
EXACT = -ffp-contract=off -fno-math-errno -fno-trapping-math
# The project is developed and tested with GCC 16. It is also built on GPU hosts, which keep the
# compiler that their CUDA release supports, and there GCC 13 knows C23 only by its working name.
RELEASE := $(firstword $(subst ., ,$(shell $(CC) -dumpversion 2>/dev/null)))
$(if $(filter 7 8 9 10 11 12,$(RELEASE)),$(error pairbench is C23, which $(CC) $(RELEASE) cannot compile; set CC to GCC 16))
STANDARD = $(if $(filter 13,$(RELEASE)),c2x,c23)
LANGUAGE = -std=$(STANDARD) -D_GNU_SOURCE -I. -fopenmp
# Any object may go into a shared library.
COMPILE = $(CC) -fPIC -fvisibility=hidden -ffunction-sections $(LANGUAGE) $(WARNINGS) $(EXACT) -ffile-prefix-map="$$PWD"=. $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -fopenmp -Wl,--as-needed $(CFLAGS) $(LDFLAGS)
LIBS = -ljansson -lcrypto -lm

CUDA := $(shell scripts/find-cuda 2>/dev/null)
FMAD = false
NVCC_FLAGS = -std=c++20 -ptx -arch=compute_75 --fmad=$(FMAD) -I.
CUDA_INCLUDES = -isystem $(CUDA)/include -isystem $(CUDA)/extras/CUPTI/include
CUDA_LIBRARY_DIRECTORIES = $(foreach directory,lib64 lib extras/CUPTI/lib64,$(wildcard $(CUDA)/$(directory)))
CUDA_LINK = $(foreach directory,$(CUDA_LIBRARY_DIRECTORIES),-L$(directory) -Wl,-rpath,$(directory))
CUDA_LIBS = $(CUDA_LINK) -lcudart_static -ldl -lrt

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
# Sources that include CUDA's headers.
uses_cuda = $(eval $(call objects,$(1)): EXTRA = $$(CUDA_INCLUDES))$(eval $(call objects,$(1)): | cuda-toolkit)
BASE = $(call objects,harness/base/*.c)
WORKER = $(BASE) $(call objects,$(addprefix harness/runtime/worker/,csv.c csv_write.c program.c worker.c))
CPU_WORKER = $(WORKER) $(call objects,harness/runtime/worker/no_gpu.c)
GPU_SOURCES = harness/runtime/worker/gpu.c harness/runtime/worker/copier.c
GPU_WORKER = $(WORKER) $(call objects,$(GPU_SOURCES))
PARENT_DIRECTORIES = model stats parity parity/tensors archive archive/audit archive/format archive/format1 \
    system workspace executor executor/steps runner runner/bisect runner/distributed runner/rerun report
PARENT = $(BASE) $(call objects,$(PARENT_DIRECTORIES:%=harness/%/*.c) harness/system/launcher/protocol.c)
PARENT_LIBS = -larchive -ldl
PAIRBENCH = $(BUILD)/bin/pairbench
LAUNCHER = $(BUILD)/lib/pb-launcher
STEPPER = $(addprefix $(BUILD)/lib/stepper/,libpairbench-step.so $(patsubst python/step/%,%,$(wildcard python/step/*.py python/step/*/*.py)))
PROBE = $(BUILD)/lib/pairbench-cupti.so

.PHONY: all help deps clean toolchain cuda-toolkit bench-cold bench-retained FORCE
.DELETE_ON_ERROR:
.SECONDARY:
$(VERBOSE).SILENT:
all:

# For workloads: $(call kernels,NAME,DIRECTORY) lists the PTX of a directory's .cu files.
kernels = $(patsubst $(2)/%.cu,$(BUILD)/ptx/$(1)/%.ptx,$(wildcard $(2)/*.cu))
# $(call worker,NAME,VARIANT,CPU or GPU,OBJECTS AND PTX,LIBRARIES) adds $(BUILD)/bin/NAME-VARIANT.
worker = $(eval $(worker_rules))
define worker_rules
$(3)_PROGRAMS += $(BUILD)/bin/$(1)-$(2)
$(BUILD)/bin/$(1)-$(2): $(4) $($(3)_WORKER)
	$$(call link,$(5) $(if $(filter GPU,$(3)),$$(CUDA_LIBS)))
$(BUILD)/ptx/$(1)/%.ptx: kernels/$(1)/%.cu Makefile | cuda-toolkit $(AFTER_DEPS)
	$$(compile_ptx)
$(BUILD)/ptx/$(1)/%.ptx: baseline/$(1)/%.cu Makefile | cuda-toolkit $(AFTER_DEPS)
	$$(compile_ptx)
endef

VERSION := $(shell sed -n 's/.*PB_VERSION "\(.*\)"/\1/p' harness/base/version.h)
CPU_PROGRAMS = $(PAIRBENCH)
GPU_PROGRAMS = $(PROBE)
include $(wildcard workloads/*/build.mk scripts/build.mk tests/build.mk packaging/build.mk)

all: $(BUILD)/include/pairbench.h $(STEPPER) $(CPU_PROGRAMS) $(LIBRARIES) $(if $(CUDA),$(GPU_PROGRAMS))
	$(if $(CUDA),,@echo "Built the CPU variants only: $$(scripts/find-cuda 2>&1)" >&2)

help:
	@echo 'make                 build pairbench and the workers'
	@echo '                     (VERBOSE=1 shows the commands)'
	@echo 'make deps            install missing system packages'
	@echo 'make install         install below PREFIX (/usr/local) and DESTDIR; also uninstall'
	@echo 'make deb             build a Debian package; dist packs the sources'
	@echo 'make wheel           build a wheel for pip'
	@echo 'make bench-cold      run an experiment, of calibration by default; also bench-retained. They take'
	@echo '                     $(BENCH_VARIABLES)'
	@echo 'make test            run the tests that need no GPU; also test-gpu, lint, fuzz and check-install'
	@echo 'make test-all        run them under the sanitizers, with those of packaging, Slurm and ROS'
	@echo 'make benchmark       time every variant beside its floor and its peer'
	@echo 'make benchmark-commands time each subcommand, on small and tenfold inputs'
	@echo 'make benchmark-harness  compare pairbench itself with hyperfine'
	@echo 'make benchmark-distributed  time a suite over several slots, and its merging'
	@echo 'make benchmark-steps    compare verdicts on kernels with do_bench'
	@echo 'make benchmark-tensors  compare --tensors with numpy.allclose'
	@echo 'make benchmark-truth    calibrate simulated rigs, and compare with their truth'
	@echo 'make benchmark-workloads  time the other workloads'

deps:
	@scripts/deps $(MAKECMDGOALS)

# `make -j deps test` must install before it compiles.
AFTER_DEPS = $(filter deps,$(MAKECMDGOALS))

clean:
	rm -rf $(BUILD) $(SANITIZED)

cuda-toolkit:
	@scripts/find-cuda >/dev/null

toolchain:
	@$(CC) --version | head -n 1
	@echo '$(LANGUAGE) $(EXACT) $(CPPFLAGS) $(CFLAGS)'
	@$(if $(CUDA),$(CUDA)/bin/nvcc --version | grep release; echo 'nvcc $(NVCC_FLAGS)')

# For a workload that has flags of its own.
toolchain-%: toolchain ;

$(BUILD)/obj/%.o: %.c Makefile | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(COMPILE) $(EXTRA) -MMD -MP -c $< -o $@

$(call uses_cuda,$(GPU_SOURCES))

# nvcc puts a hash of the source's absolute path into private names. Without it, a rerun's kernels
# are the archive's very bytes.
define compile_ptx
	@mkdir -p $(@D)
	$(CUDA)/bin/nvcc $(NVCC_FLAGS) $(if $(WERROR),--Werror all-warnings) $(filter -D%,$(CPPFLAGS)) -MMD -MP -MF $@.d $< -o $@
	sed -i -E 's/_INTERNAL_[0-9a-f]{8}_/_INTERNAL_00000000_/g' $@
endef

define link
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) -o $@ $(1) $(LIBS)
endef

$(PAIRBENCH): $(PARENT) $(call objects,harness/cli/*.c) | $(LAUNCHER) $(STEPPER)
	$(call link,$(PARENT_LIBS))
$(LAUNCHER): $(call objects,harness/system/launcher/*.c $(addprefix harness/base/,copy.c error.c files.c interrupt.c text.c))
	$(call link)

# It is loaded into other people's programs, so it takes none of CFLAGS, such as a sanitizer.
CHECKSUM_IMAGE = $(if $(CUDA),$(BUILD)/obj/harness/runtime/step/checksum.fatbin)
$(BUILD)/lib/stepper/libpairbench-step.so: override CFLAGS = -O3 -g1
$(BUILD)/lib/stepper/libpairbench-step.so: $(wildcard harness/runtime/step/*.[ch] harness/base/*.h) \
    $(addprefix harness/,base/error.c base/pool.c base/select.c base/text.c parity/tensors/elements.c) \
    $(wildcard harness/runtime/cupti/collector.* harness/runtime/cupti/device_launches.*) \
    harness/runtime/worker/pairbench.h $(CHECKSUM_IMAGE) | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(COMPILE) $(if $(CUDA),-DPB_CHECKSUM_IMAGE='"$(CHECKSUM_IMAGE)"') -shared $(filter %.c,$^) -o $@ \
	    -Wl,--as-needed,--gc-sections,-z,defs $(LDFLAGS) -ldl -lm
$(BUILD)/obj/harness/runtime/step/checksum.fatbin: harness/runtime/step/checksum.cu harness/runtime/step/checksum.h
	@mkdir -p $(@D)
	$(CUDA)/bin/nvcc -std=c++20 -fatbin -arch=all-major -I. $< -o $@
$(BUILD)/lib/stepper/%.py: python/step/%.py
	install -D -m 644 $< $@
$(BUILD)/include/pairbench.h: harness/runtime/worker/pairbench.h
	install -D -m 644 $< $@

$(BUILD)/obj/harness/archive/format1/schemas.o: $(wildcard harness/archive/format1/schemas/*.json)
$(BUILD)/obj/harness/report/html.o: harness/report/page.css

$(PROBE): $(wildcard harness/runtime/cupti/*) harness/runtime/step/driver.h harness/base/variables.h | cuda-toolkit $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(COMPILE) $(CUDA_INCLUDES) -shared -fvisibility=default $(filter %.c,$^) -o $@ -Wl,--as-needed $(LDFLAGS) $(CUDA_LINK) -lcupti -ljansson -lstdc++

# The values travel in the environment, so that no character in them means anything to the shell.
WORKLOAD ?= calibration
export WORKLOAD
BENCH_VARIABLES = WORKLOAD SIZE SEQUENCE CENTERS HALF_WINDOW THREADS PAIRS BASELINE CURRENT BASELINE_COMMIT ARCHIVE
option = $(if $(value $(1)),--$(2) "$$$(1)")
bench-cold bench-retained: bench-%: $(PAIRBENCH) $(if $(CUDA),$(PROBE))
	@$(PAIRBENCH) bench "$$WORKLOAD" --cache $* $(call option,SIZE,size) \
	    $(call option,SEQUENCE,sequence) \
	    $(call option,CENTERS,centers) $(call option,HALF_WINDOW,half-window) \
	    $(call option,THREADS,threads) $(call option,PAIRS,pairs) \
	    $(call option,BASELINE,baseline) $(call option,CURRENT,current) \
	    $(call option,BASELINE_COMMIT,baseline-commit) $(call option,ARCHIVE,out)

-include $(shell find $(BUILD)/obj $(BUILD)/ptx -name '*.d' 2>/dev/null)
