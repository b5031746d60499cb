#include "workloads/calibration/input/samples_file.h"

#include "harness/base/text.h"
#include "workloads/calibration/input/pose.h"
#include "workloads/calibration/input/tum.h"
#include "workloads/calibration/rigid.h"

#include <stdlib.h>

/* Limits the sum over all samples, since each sample has its own copy of a shared scan. */
constexpr double MAX_TOTAL_ROWS = 2e9;

enum { MAX_TRAJECTORY_BYTES = 1 << 28 };

typedef struct {
    cal_scans *scans;
    size_t capacity;       /* of the array in `scans` */
    json_t *scan_indices;  /* maps each path, as written, to its index in `scans` */
    const char *directory; /* the base of relative paths */
    const cal_view *trajectory;
} samples_reader;

/* Returns the index of the scan at `path`, and adds the scan if it is new. */
static size_t intern_scan(samples_reader *reader, const char *path) {
    cal_scans *scans = reader->scans;
    if (!json_object_get(reader->scan_indices, path)) {
        json_object_set_new(reader->scan_indices, path, json_integer((json_int_t)scans->count));
        scans->items =
            pb_grow_array(scans->items, &reader->capacity, scans->count, sizeof *scans->items);
        /* The name goes into archives, so it omits the directory. */
        scans->items[scans->count].name = pb_heap_sprintf("%zu-%s", scans->count, basename(path));
        scans->items[scans->count++].path = pb_heap_join_path(reader->directory, path);
    }
    return (size_t)json_integer_value(json_object_get(reader->scan_indices, path));
}

typedef struct {
    json_t *pose; /* NULL if not given */
    double time;  /* NaN if not given */
} time_or_pose;

static bool has_time_or_pose(time_or_pose stamp) {
    return stamp.pose || !isnan(stamp.time);
}

static bool resolve_scan_entry(samples_reader *reader, const char *path, time_or_pose stamp,
                               cal_scan_entry *entry, pb_error *error) {
    *entry = (cal_scan_entry){
        .scan_index = intern_scan(reader, path), .pose = CAL_IDENTITY, .time = stamp.time};
    if (isnan(stamp.time)) {
        if (stamp.pose && !cal_read_pose(stamp.pose, &entry->pose, error))
            return pb_add_error_context(error, "pose");
        return true;
    }
    if (stamp.pose)
        return pb_fail_invalid_input(error, "%s has both a time and a pose; give only one", path);
    if (!reader->trajectory->data)
        return pb_fail_invalid_input(error, "%s has a time, which needs a trajectory", path);
    return cal_find_trajectory_pose(reader->trajectory, stamp.time, &entry->pose, error);
}

static bool read_reference(samples_reader *reader, json_t *value, bool sample_has_pose,
                           cal_scan_entry *entry, pb_error *error) {
    const char *path = json_string_value(value);
    time_or_pose stamp = {.time = NAN};
    json_error_t json_error;
    if (!path && json_unpack_ex(value, &json_error, JSON_STRICT, "{ss s?o s?F}", "scan", &path,
                                "pose", &stamp.pose, "time", &stamp.time) != 0)
        return pb_fail_invalid_input(error, "%s; a reference has a scan, and a pose or a time",
                                     json_error.text);
    if (sample_has_pose != has_time_or_pose(stamp))
        return pb_fail_invalid_input(
            error, "give a pose or a time to the sample and to each of its references, or to none");
    return resolve_scan_entry(reader, path, stamp, entry, error);
}

static bool read_sample(samples_reader *reader, json_t *value, cal_sample_entry *sample,
                        pb_error *error) {
    const char *target;
    json_t *references;
    time_or_pose stamp = {.time = NAN};
    json_int_t block = sample->block;
    json_error_t json_error;
    if (json_unpack_ex(value, &json_error, JSON_STRICT, "{ss so s?o s?F s?I}", "target", &target,
                       "references", &references, "pose", &stamp.pose, "time", &stamp.time, "block",
                       &block) != 0)
        return pb_fail_invalid_input(
            error,
            "%s; a sample has a target, references, a pose or a time, and a whole "
            "number as its block",
            json_error.text);
    sample->block = block;
    sample->reference_count = json_array_size(references);
    sample->references = pb_allocate_zeroed(sample->reference_count, sizeof *sample->references);
    if (!sample->reference_count)
        return pb_fail_invalid_input(error, "references must be a list of at least one scan");
    for (size_t i = 0; i < sample->reference_count; i++)
        if (!read_reference(reader, json_array_get(references, i), has_time_or_pose(stamp),
                            &sample->references[i], error))
            return pb_add_error_context(error, "reference %zu", i);
    return resolve_scan_entry(reader, target, stamp, &sample->target, error);
}

static bool read_samples(cal_samples_file *samples_file, samples_reader *reader,
                         const json_t *samples, pb_error *error) {
    if (json_array_size(samples) < 1 || json_array_size(samples) > CAL_MAX_SAMPLES)
        return pb_fail_invalid_input(error, "samples must be a list of 1 to %d entries",
                                     CAL_MAX_SAMPLES);
    samples_file->sample_count = json_array_size(samples);
    samples_file->samples =
        pb_allocate_zeroed(samples_file->sample_count, sizeof *samples_file->samples);
    size_t block_count = 0;
    for (size_t i = 0; i < samples_file->sample_count; i++) {
        samples_file->samples[i].block = (int64_t)i;
        block_count += json_object_get(json_array_get(samples, i), "block") != nullptr;
        if (!read_sample(reader, json_array_get(samples, i), &samples_file->samples[i], error))
            return pb_add_error_context(error, "sample %zu", i);
        if (samples_file->trajectory.data && isnan(samples_file->samples[i].target.time))
            return pb_fail_invalid_input(
                error, "sample %zu: with a trajectory, every sample needs a time", i);
    }
    if (block_count && block_count != samples_file->sample_count)
        return pb_fail_invalid_input(
            error, "%zu of %zu samples have a block; give a block to every sample, or to none",
            block_count, samples_file->sample_count);
    return true;
}

static bool read_trajectory(cal_samples_file *samples_file, const char *directory, const char *path,
                            pb_error *error) {
    PB_AUTO_BYTES file = {0};
    samples_file->trajectory_path = pb_heap_join_path(directory, path);
    if (!pb_read_file(samples_file->trajectory_path, MAX_TRAJECTORY_BYTES, &file, error))
        return false;
    samples_file->trajectory_digest = pb_compute_sha256(file.data, file.size);
    if (!cal_tum_decode(&file, &samples_file->trajectory, error))
        return pb_add_error_context(error, "%s", samples_file->trajectory_path);
    return true;
}

static bool read_document(cal_samples_file *samples_file, samples_reader *reader, pb_error *error) {
    json_t *samples, *initial = nullptr, *check = nullptr;
    const char *trajectory = nullptr;
    json_error_t json_error;
    if (json_unpack_ex(samples_file->document, &json_error, JSON_STRICT,
                       "{so s?o s?o s?s s?s s?s s?F}", "samples", &samples, "initial", &initial,
                       "check", &check, "reference_frame", &samples_file->reference_frame,
                       "target_frame", &samples_file->target_frame, "trajectory", &trajectory,
                       "clock_uncertainty", &samples_file->clock_uncertainty) != 0)
        return pb_fail_invalid_input(
            error,
            "%s; a samples file has samples, and optionally initial, trajectory, "
            "clock_uncertainty, check, reference_frame and target_frame",
            json_error.text);
    if (initial && !cal_read_pose(initial, &samples_file->initial, error))
        return pb_add_error_context(error, "initial");
    if (check && !cal_read_pose(check, &samples_file->check, error))
        return pb_add_error_context(error, "check");
    if (trajectory && !read_trajectory(samples_file, reader->directory, trajectory, error))
        return false;
    return read_samples(samples_file, reader, samples, error);
}

bool cal_samples_file_open(cal_samples_file *samples_file, cal_scans *scans, const char *path,
                           pb_error *error) {
    *samples_file = (cal_samples_file){
        .reference_frame = "reference", .target_frame = "target", .clock_uncertainty = NAN};
    PB_AUTO_BYTES text = {0};
    if (!pb_read_file(path, PB_MAX_JSON_BYTES, &text, error))
        return false;
    samples_file->document = pb_json_parse(path, text.data, text.size, error);
    if (!samples_file->document)
        return false;
    samples_file->digest = pb_compute_sha256(text.data, text.size);
    PB_AUTO char *directory = pb_get_parent_directory(path);
    json_auto_t *scan_indices = json_object();
    samples_reader reader = {.scans = scans,
                             .scan_indices = scan_indices,
                             .directory = directory,
                             .trajectory = &samples_file->trajectory};
    if (!read_document(samples_file, &reader, error))
        return pb_add_error_context(error, "%s", path);
    return true;
}

/* Returns the reference pose that is farthest from the target's, and so shows the motion best. */
static const cal_rigid *find_farthest_pose(const cal_sample_entry *sample) {
    const cal_rigid *target_pose = &sample->target.pose, *farthest = target_pose;
    double max_displacement = 0;
    for (size_t i = 0; i < sample->reference_count; i++) {
        const cal_rigid *pose = &sample->references[i].pose;
        double displacement = cal_compute_distance_between(target_pose, pose) +
                              cal_compute_angle_between(target_pose, pose);
        farthest = displacement > max_displacement ? pose : farthest;
        max_displacement = fmax(max_displacement, displacement);
    }
    return farthest;
}

static void fill_sample(cal_prepared *prepared, size_t index, const cal_sample_entry *sample,
                        const cal_scans *scans) {
    cal_sample_arrays *arrays = &prepared->arrays[index];
    const cal_view *target = &scans->items[sample->target.scan_index].points;
    cal_view_copy_points(target, 0, target->rows, arrays->target.data);
    cal_vec *next = arrays->map.data;
    for (const cal_scan_entry *reference = sample->references;
         reference < sample->references + sample->reference_count; reference++)
        next =
            cal_transform_scan(scans->items[reference->scan_index].points, &reference->pose, next);
    prepared->samples[index].block = sample->block;
    prepared->times[index] = sample->target.time;
    cal_rigid_to_matrix(find_farthest_pose(sample), arrays->other_pose);
    prepared->other_poses[index] = cal_view_from_matrix(arrays->other_pose);
    arrays->target_digest = cal_hash_points(&prepared->samples[index].target);
    arrays->map_digest = cal_hash_points(&prepared->samples[index].map);
}

bool cal_prepare_listed_problem(cal_prepared *prepared, const cal_samples_file *samples_file,
                                const cal_scans *scans, pb_error *error) {
    cal_prepared_init(prepared, samples_file->sample_count, &samples_file->initial);
    cal_problem *problem = &prepared->problem;
    if (!json_object_get(samples_file->document, "initial"))
        problem->initial = (cal_view){0};
    problem->times = prepared->times =
        pb_allocate_zeroed(samples_file->sample_count, sizeof(double));
    problem->other_poses = prepared->other_poses =
        pb_allocate_zeroed(samples_file->sample_count, sizeof(cal_view));
    problem->trajectory = samples_file->trajectory;
    problem->clocks_agree = samples_file->clock_uncertainty == 0;
    problem->clock_uncertainty =
        isnan(samples_file->clock_uncertainty) ? 0 : samples_file->clock_uncertainty;
    if (json_object_get(samples_file->document, "check")) {
        cal_rigid_to_matrix(&samples_file->check, prepared->check);
        prepared->problem.check = cal_view_from_matrix(prepared->check);
    }
    size_t total_rows = 0;
    for (size_t i = 0; i < samples_file->sample_count; i++) {
        const cal_sample_entry *sample = &samples_file->samples[i];
        size_t target_rows = scans->items[sample->target.scan_index].points.rows;
        size_t map_rows = 0;
        for (size_t k = 0; k < sample->reference_count; k++)
            map_rows += scans->items[sample->references[k].scan_index].points.rows;
        total_rows += target_rows + map_rows;
        if ((double)total_rows > MAX_TOTAL_ROWS)
            return pb_fail_invalid_input(error, "the samples have over %.0f points in all",
                                         MAX_TOTAL_ROWS);
        if (!cal_prepared_allocate_sample(prepared, i, &sample->target.pose, target_rows, map_rows,
                                          error))
            return false;
    }
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < samples_file->sample_count; i++)
        fill_sample(prepared, i, &samples_file->samples[i], scans);
    return true;
}

void cal_samples_file_close(cal_samples_file *samples_file) {
    for (size_t i = 0; i < samples_file->sample_count; i++)
        free(samples_file->samples[i].references);
    free(samples_file->samples);
    free(samples_file->trajectory_path);
    free((void *)samples_file->trajectory.data);
    json_decref(samples_file->document);
}
