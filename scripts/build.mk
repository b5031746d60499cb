# Programs that only benchmarks and tests run.

$(BUILD)/bin/empty-process: scripts/floor/floor.cu | cuda-toolkit
	@mkdir -p $(@D)
	$(CUDA)/bin/nvcc -O2 -arch=all-major $< -o $@

$(BUILD)/obj/scripts/nanoflann/tree.o: scripts/nanoflann/tree.cpp | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CXX) -std=c++23 -I. -Wall -Wextra $(WERROR) -DNDEBUG $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bin/calibration-nanoflann: $(BUILD)/obj/$(CAL)/worker/main-nanoflann.o $(CAL_ENGINE) \
    $(CAL_INPUT) $(CPU_WORKER) $(BUILD)/obj/scripts/nanoflann/tree.o \
    $(call objects,scripts/nanoflann/*.c)
	$(call link,$(CAL_LIBS) -lstdc++)

$(BUILD)/bin/geodetic-proj: $(call objects,scripts/proj/*.c workloads/geodetic/*.c) $(CPU_WORKER)
	$(call link,-lproj)

RIG_TOOLS = $(BUILD)/bin/rig-truth $(BUILD)/bin/rig-example
$(RIG_TOOLS): $(BUILD)/bin/rig-%: $(BUILD)/obj/scripts/rig/%.o $(CAL_LIBRARY_CPU) $(CAL_NO_DEVICE) \
    $(CAL_INPUT)
	$(call link,$(CAL_LIBS))

.PHONY: benchmark benchmark-commands benchmark-harness benchmark-distributed benchmark-steps benchmark-tensors benchmark-truth benchmark-workloads
benchmark-workloads: all $(BUILD)/bin/geodetic-proj
	@scripts/benchmark_workloads.py $(ONLY)

benchmark-truth: $(BUILD)/bin/rig-truth
	@$< $(call option,DRAWS,draws)

benchmark-commands: all
	@$(PYTHON) scripts/benchmark_commands.py

benchmark-distributed: $(PAIRBENCH) $(BUILD)/mocks/libnvidia-ml.so.1
	@scripts/benchmark_distributed.py $(ONLY)

benchmark-steps: $(PAIRBENCH) $(BUILD)/include/pairbench.h
	@scripts/benchmark_steps.py $(ONLY)

benchmark-tensors: $(PAIRBENCH)
	@scripts/benchmark_tensors.py

benchmark-harness: $(PAIRBENCH)
	@scripts/against_hyperfine.py

benchmark: all $(BUILD)/bin/calibration-nanoflann $(if $(CUDA),$(BUILD)/bin/empty-process)
	@scripts/benchmark.py $(call option,SEQUENCE,sequence) $(call option,CENTERS,centers) \
	    $(call option,ONLY,only)
