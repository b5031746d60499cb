/* Computes the parts of the summary that come from the two GPU profiles. */
#include "harness/archive/format1/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A GPU profile is a single run, so a smaller relative change in device time may be noise. */
constexpr double MIN_RELATIVE_TIME_CHANGE = 0.2;

json_t *f1_summarize_gpu_profile(const f1_record *record, f1_arm arm) {
    json_t *kernels = pb_json_get(record->gpu_profiles[arm], "kernels");
    if (!json_is_object(kernels))
        return json_null();
    const json_t *reported_kernels =
        pb_json_get(f1_get_observation(record, 0, arm), "measurement.launches");
    double launches[2] = {0}; /* of the kernels that the workers report, and of all others */
    double nanoseconds = 0;
    const char *name;
    json_t *counts;
    json_object_foreach (kernels, name, counts) {
        launches[json_object_get(reported_kernels, name) == nullptr] +=
            pb_json_get_number(counts, "launches");
        nanoseconds += pb_json_get_number(counts, "device_ns");
    }
    return json_pack("{so so sI so sO?}", "own_launches", pb_json_encode_real(launches[0]),
                     "other_launches", pb_json_encode_real(launches[1]), "distinct_kernels",
                     (json_int_t)json_object_size(kernels), "device_seconds",
                     pb_json_encode_real(nanoseconds / 1e9), "copied_bytes",
                     pb_json_get(record->gpu_profiles[arm], "copied_bytes"));
}

typedef struct {
    const char *name;
    const char *kind; /* nullptr if the kernel is unchanged */
    json_t *counts[F1_ARM_COUNT];
    double nanoseconds; /* the absolute difference in device time between the arms */
} kernel_change;

static kernel_change describe_change(const char *name, json_t *baseline, json_t *current) {
    double times[] = {pb_json_get_number(baseline, "device_ns"),
                      pb_json_get_number(current, "device_ns")};
    kernel_change change = {
        .name = name, .counts = {baseline, current}, .nanoseconds = fabs(times[0] - times[1])};
    if (!baseline || !current)
        change.kind = current ? "added" : "removed";
    else if (pb_json_get_integer(baseline, "launches") != pb_json_get_integer(current, "launches"))
        change.kind = "launches";
    else if (change.nanoseconds > MIN_RELATIVE_TIME_CHANGE * fmax(times[0], times[1]))
        change.kind = "time";
    return change;
}

static int compare_changes_descending(const void *first, const void *second) {
    const kernel_change *a = first;
    const kernel_change *b = second;
    int order = (a->nanoseconds < b->nanoseconds) - (a->nanoseconds > b->nanoseconds);
    return order ? order : strcmp(a->name, b->name);
}

json_t *f1_list_kernel_changes(const f1_record *record) {
    json_t *baseline = pb_json_get(record->gpu_profiles[F1_BASELINE], "kernels");
    json_t *current = pb_json_get(record->gpu_profiles[F1_CURRENT], "kernels");
    if (!json_is_object(baseline) || !json_is_object(current))
        return json_null();
    json_auto_t *all_kernels = json_copy(baseline);
    json_object_update(all_kernels, current);
    PB_AUTO kernel_change *changes =
        pb_allocate_zeroed(json_object_size(all_kernels), sizeof *changes);
    size_t count = 0;
    const char *name;
    json_t *unused;
    json_object_foreach (all_kernels, name, unused)
        changes[count++] =
            describe_change(name, json_object_get(baseline, name), json_object_get(current, name));
    qsort(changes, count, sizeof *changes, compare_changes_descending);
    json_t *list = json_array();
    for (const kernel_change *change = changes; change < changes + count; change++)
        if (change->kind)
            json_array_append_new(list,
                                  json_pack("{ss ss sO? sO?}", "kernel", change->name, "change",
                                            change->kind, "baseline", change->counts[F1_BASELINE],
                                            "current", change->counts[F1_CURRENT]));
    return list;
}
