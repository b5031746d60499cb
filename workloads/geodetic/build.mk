GEO = $(call objects,workloads/geodetic/*.c)
GEO_GPU = $(GEO) $(call objects,workloads/geodetic/gpu/device.c)
GEO_BUILT = $(BUILD)/obj/workloads/geodetic
$(BUILD)/ptx/geodetic/%.ptx toolchain-geodetic: FMAD = true

$(GEO_BUILT)/%-float32.o: workloads/geodetic/%.c Makefile | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(COMPILE) -DGEO_REAL=float -MMD -MP -c $< -o $@

$(call worker,geodetic,cpu,CPU,$(GEO) $(GEO_BUILT)/cpu/cpu.o)
$(call worker,geodetic,cpu-float32,CPU,$(GEO) $(GEO_BUILT)/cpu/cpu-float32.o)
$(call worker,geodetic,staged,GPU,$(GEO_GPU) $(call objects,baseline/geodetic/*.c) \
    $(call kernels,geodetic,baseline/geodetic))
$(call worker,geodetic,fused,GPU,$(GEO_GPU) $(GEO_BUILT)/gpu/fused.o \
    $(addprefix $(BUILD)/ptx/geodetic/fused_,grid.ptx helmert.ptx))
$(call worker,geodetic,float32,GPU,$(GEO_GPU) $(GEO_BUILT)/gpu/fused-float32.o \
    $(BUILD)/ptx/geodetic/float32_transform.ptx)
