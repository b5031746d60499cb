SEED = $(call objects,workloads/seed-finding/*.c)
SEED_GPU = $(SEED) $(call objects,workloads/seed-finding/gpu/device.c)

$(call worker,seed-finding,cpu,CPU,$(SEED) $(call objects,workloads/seed-finding/cpu/*.c))
$(call worker,seed-finding,dense,GPU,$(SEED_GPU) $(call objects,baseline/seed-finding/*.c) \
    $(call kernels,seed-finding,baseline/seed-finding))
$(call worker,seed-finding,sorted,GPU,$(SEED_GPU) $(call objects,workloads/seed-finding/gpu/sorted.c) \
    $(call kernels,seed-finding,kernels/seed-finding))
