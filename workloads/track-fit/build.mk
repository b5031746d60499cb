TRACK = $(call objects,workloads/track-fit/*.c)
TRACK_GPU = $(TRACK) $(call objects,workloads/track-fit/gpu/device.c)
$(BUILD)/ptx/track-fit/%.ptx toolchain-track-fit: FMAD = true

$(call worker,track-fit,cpu,CPU,$(TRACK) $(call objects,workloads/track-fit/cpu/*.c))
$(call worker,track-fit,chunked,GPU,$(TRACK_GPU) $(call objects,baseline/track-fit/*.c) \
    $(call kernels,track-fit,baseline/track-fit))
$(call worker,track-fit,fused,GPU,$(TRACK_GPU) $(call objects,workloads/track-fit/gpu/fused.c) \
    $(call kernels,track-fit,kernels/track-fit))
