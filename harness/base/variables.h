/* The environment variables that the parent sets for a worker; see docs/manifests.md. */
#ifndef PB_BASE_VARIABLES_H
#define PB_BASE_VARIABLES_H

#define PB_ENV_BUILD_DIGESTS "PAIRBENCH_SEAL"      /* the file of build digests to verify */
#define PB_ENV_RESULT "PAIRBENCH_RESULT"           /* where to save the result */
#define PB_ENV_MEASUREMENT "PAIRBENCH_MEASUREMENT" /* where to save the measurement */
#define PB_ENV_GPU_PROFILE "PAIRBENCH_CENSUS"      /* the CUPTI collector's output directory */
#define PB_ENV_THREADS "OMP_NUM_THREADS"

#endif
