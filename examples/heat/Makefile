heat: heat.cu
	nvcc -O2 -arch=compute_75 $< -o $@
