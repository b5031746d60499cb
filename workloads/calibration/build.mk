# Builds one self-verifying program for each variant, $(BUILD)/bin/calibration-VARIANT, and libpaircal.

CAL = workloads/calibration
CAL_ENGINE = $(call objects,$(CAL)/*.c $(CAL)/host/*.c $(CAL)/rig/*.c)
CAL_INPUT = $(call objects,$(CAL)/input/*.c $(CAL)/simulator/*.c \
    $(filter-out %/main.c,$(wildcard $(CAL)/worker/*.c)))
CAL_STAGED = $(call objects,$(CAL)/staged/*.c)
CAL_ISAS = $(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),avx2 avx512)

# Lists the PTX files of the kernels in the directories $(1).
cal_ptx = $(patsubst %.cu,$(BUILD)/ptx/calibration/%.ptx,$(notdir $(wildcard $(1:=/*.cu))))
CAL_reference = $(call objects,$(CAL)/reference/*.c)
CAL_cpu = $(call objects,$(CAL)/cpu/*.c) $(CAL_ISAS:%=$(BUILD)/obj/$(CAL)/cpu/chunk-%.o)
CAL_unfused = $(call objects,baseline/calibration/*.c) $(CAL_STAGED) \
    $(call cal_ptx,baseline/calibration kernels/calibration/staged)
CAL_fused = $(call objects,$(CAL)/fused/*.c) $(CAL_STAGED) \
    $(call cal_ptx,kernels/calibration/fused kernels/calibration/staged)
CAL_resident = $(call objects,$(CAL)/resident/*.c) $(call cal_ptx,kernels/calibration/resident)

CAL_LIBS = -llzf
CAL_CPU_PROGRAMS = $(addprefix $(BUILD)/bin/calibration-,reference cpu)
CAL_GPU_PROGRAMS = $(addprefix $(BUILD)/bin/calibration-,unfused fused resident)
CPU_PROGRAMS += $(CAL_CPU_PROGRAMS)
GPU_PROGRAMS += $(CAL_GPU_PROGRAMS)

$(call uses_cuda,$(CAL)/staged/*.c $(CAL)/resident/*.c)
$(BUILD)/obj/$(CAL)/worker/published.o: manifests/datasets/kitti-0018.json

vpath %.cu baseline/calibration $(addprefix kernels/calibration/,staged fused resident)
$(BUILD)/ptx/calibration/%.ptx: %.cu Makefile | cuda-toolkit $(AFTER_DEPS)
	$(compile_ptx)

# chunk.c is compiled again for each instruction set, and cpu.c selects one at run time.
CAL_ARCH_avx2 = -mavx2 -mfma -mbmi2
CAL_ARCH_avx512 = $(CAL_ARCH_avx2) -mavx512vl -mavx512dq -mprefer-vector-width=512
$(CAL_ISAS:%=$(BUILD)/obj/$(CAL)/cpu/chunk-%.o): $(BUILD)/obj/$(CAL)/cpu/chunk-%.o: \
    $(CAL)/cpu/chunk.c Makefile | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(COMPILE) $(CAL_ARCH_$*) -DCAL_RUN_CHUNK=cal_run_chunk_$* -MMD -MP -c $< -o $@

$(BUILD)/obj/$(CAL)/worker/main-%.o: $(CAL)/worker/main.c Makefile | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(COMPILE) -DCAL_VARIANT=cal_$* -MMD -MP -c $< -o $@

# libpaircal. The linker discards the parts of harness/runtime/worker that it does not call.
CAL_LIBRARY = $(BUILD)/lib/libpaircal.so
CAL_LIBRARY_CPU = $(call objects,$(CAL)/library/library.c) $(CAL_ENGINE) $(CAL_cpu)
CAL_NO_DEVICE = $(call objects,$(CAL)/library/no_device.c) $(CPU_WORKER)
CAL_DEVICE = $(call objects,$(CAL)/library/device.c) $(CAL_resident) $(GPU_WORKER)
CAL_PUBLIC = $(BUILD)/include/paircal.h $(BUILD)/lib/pkgconfig/paircal.pc
LIBRARIES += $(CAL_LIBRARY) $(CAL_PUBLIC)

$(BUILD)/obj/$(CAL)/library/device.o: $(filter %.ptx,$(CAL_resident))
$(BUILD)/obj/$(CAL)/library/device.o: EXTRA = -Wa,-I$(BUILD)/ptx/calibration
$(CAL_LIBRARY): $(CAL_LIBRARY_CPU) $(if $(CUDA),$(CAL_DEVICE),$(CAL_NO_DEVICE))
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F).1,--gc-sections,--exclude-libs=ALL,-z,defs $(filter %.o,$^) \
	    -o $@.1 $(if $(CUDA),$(CUDA_LIBS)) -lm
	ln -sf $(@F).1 $@
$(BUILD)/include/%.h: $(CAL)/library/%.h
	install -D -m 644 $< $@
$(BUILD)/lib/pkgconfig/%.pc: $(CAL)/library/%.pc harness/base/version.h
	@mkdir -p $(@D)
	sed s/@VERSION@/$(VERSION)/ $< >$@

.SECONDEXPANSION:
CAL_PROGRAM_OBJECTS = $(BUILD)/obj/$(CAL)/worker/main-%.o $(CAL_ENGINE) $(CAL_INPUT)
$(CAL_CPU_PROGRAMS): $(BUILD)/bin/calibration-%: $(CAL_PROGRAM_OBJECTS) $$(CAL_$$*) $(CPU_WORKER)
	$(call link,$(CAL_LIBS))
# The linker drops cuBLAS from a variant that does not call it.
$(CAL_GPU_PROGRAMS): $(BUILD)/bin/calibration-%: $(CAL_PROGRAM_OBJECTS) $$(CAL_$$*) $(GPU_WORKER) | cuda-toolkit
	$(call link,$(CAL_LIBS) $(CUDA_LIBS) -lcublas)
