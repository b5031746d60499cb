/* The JSON documents of a format 1 archive. Any of them may be nullptr or malformed, so the
 * accessors return nullptr or 0 for missing data. Every json_t that they return is borrowed. */
#ifndef PB_ARCHIVE_FORMAT1_RECORD_H
#define PB_ARCHIVE_FORMAT1_RECORD_H

#include "harness/archive/format1/layout.h"
#include "harness/archive/format1/verdict.h"
#include "harness/base/json.h"
#include "harness/base/sha256.h"
#include "harness/model/manifest.h"

typedef struct {
    json_t *observation, *result;
} f1_run;

/* Zero-initialize it, and release it with f1_free_record. It owns everything but
 * `decoded_manifest`. */
typedef struct {
    json_t *protocol, *manifest, *result_schema;
    const pb_manifest *decoded_manifest; /* for the tolerances and rules */
    pb_digest protocol_digest;
    json_t *build_digests[F1_ARM_COUNT], *gpu_profiles[F1_ARM_COUNT];
    f1_run *runs; /* [2 * pair_count], in run order */
    int pair_count;
    size_t capacity; /* in pairs */
} f1_record;

/* Returns the schema in schemas/`name`.json, which must exist. It is parsed on first use and never
 * freed. Not thread-safe. */
const json_t *f1_get_schema(const char *name);

/* Releases the documents and runs of `record`, but not the struct itself. */
void f1_free_record(f1_record *record);

/* Returns the entry of `arm` in the protocol. */
const json_t *f1_get_arm_entry(const f1_record *record, f1_arm arm);
/* Returns the manifest's entry for the variant that `arm` runs. */
const json_t *f1_get_variant(const f1_record *record, f1_arm arm);

/* Returns the observation of `arm` in `pair`, which must be less than record->pair_count. */
const json_t *f1_get_observation(const f1_record *record, int pair, f1_arm arm);
/* Returns true if the archive must contain a GPU profile for `arm`: its variant declares GPU use,
 * or it declares nothing, is not a self-verifying program and ran on a machine with a GPU. */
bool f1_has_gpu_profile(const f1_record *record, f1_arm arm);
/* Returns the number of compiled programs in the cache when the worker started. */
json_int_t f1_count_cached_programs(const json_t *observation);
/* Returns the number of compiled programs that the worker added to the cache or changed. */
json_int_t f1_count_compiled_programs(const json_t *observation);

/* Returns the JSON path in an observation of `metric`, which is "whole" or "api". */
const char *f1_get_time_path(const char *metric);
/* Returns the counter `name`, or nullptr if the run did not report it. */
const json_t *f1_get_counter(const json_t *observation, const char *name);
/* Returns the total duration of the phases in `observation`. */
double f1_sum_phase_seconds(const json_t *observation);
/* Returns the baseline's `metric` divided by the current arm's in `pair`, or 1 if that is not a
 * positive finite number. */
double f1_compute_pair_ratio(const f1_record *record, int pair, const char *metric);

/* Appends two runs, which the caller must initialize, and returns the index of their pair. */
int f1_add_pair(f1_record *record);
/* Adds the ratio of `pair` to `ratios`, which holds those of all earlier pairs, and returns the
 * decision of the protocol's stopping rule. */
f1_stop_reason f1_apply_stopping_rule(const f1_record *record, int pair, f1_ratios *ratios);

#endif
