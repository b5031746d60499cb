/* The names of an archive's files, and the order of its workers. */
#ifndef PB_ARCHIVE_FORMAT1_LAYOUT_H
#define PB_ARCHIVE_FORMAT1_LAYOUT_H

enum { F1_MAX_PAIRS = 10000 };

#define F1_PROTOCOL_FILE "data/protocol.json"
#define F1_MANIFEST_FILE "data/manifest.json"
#define F1_SUMMARY_FILE "data/summary.json"
#define F1_SCHEMA_FILE "data/schemas/%s.json"
/* Format strings whose argument is the name of an arm. */
#define F1_SOURCE_ARCHIVE_FILE "data/%s/sources.tar.gz"
#define F1_BUILD_DIGESTS_FILE "data/%s/seal.json"
#define F1_GPU_PROFILE_FILE "data/%s/census.json"
/* Format strings whose argument is a worker's position in the run order. */
#define F1_OBSERVATION_FILE "data/workers/%05d/observation.json"
#define F1_RESULT_FILE "data/workers/%05d/result.json"

/* A cache file is a compiled program if its path contains this. */
#define F1_PROGRAM_MARKER "/program-"

typedef enum { F1_BASELINE, F1_CURRENT, F1_ARM_COUNT } f1_arm;

static inline const char *f1_get_arm_name(f1_arm arm) {
    return arm == F1_BASELINE ? "baseline" : "current";
}

/* Returns the arm that runs at `position`. The baseline is first in even pairs and second in odd
 * pairs. */
static inline f1_arm f1_get_arm_at_position(int position) {
    return (f1_arm)((position + position / 2) % 2);
}

/* Returns the position in the run order at which `arm` runs in `pair`. */
static inline int f1_get_position(int pair, f1_arm arm) {
    return 2 * pair + (pair + (int)arm) % 2;
}

#endif
