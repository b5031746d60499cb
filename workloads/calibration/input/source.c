#include "workloads/calibration/input/source.h"

#include "workloads/calibration/input/benchmark.h"

bool cal_source_open(cal_source *source, pb_error *error) {
    if (!source->samples_path)
        return cal_drive_open(&source->drive, &source->scans, source->sequence_directory,
                              source->centers ? source->centers : "115,230,345",
                              source->half_window < 0 ? 1 : source->half_window, error);
    if (source->sequence_directory || source->centers || source->half_window >= 0)
        return pb_fail_invalid_input(
            error, "--samples cannot be combined with --sequence, --centers or --half-window");
    return cal_samples_file_open(&source->samples_file, &source->scans, source->samples_path,
                                 error);
}

bool cal_source_prepare(cal_source *source, pb_error *error) {
    return source->samples_path
               ? cal_prepare_listed_problem(&source->prepared, &source->samples_file,
                                            &source->scans, error)
               : cal_prepare_benchmark_problem(&source->prepared, &source->drive, &source->scans,
                                               error);
}

void cal_source_close(cal_source *source) {
    cal_prepared_free(&source->prepared);
    cal_scans_free(&source->scans);
    cal_samples_file_close(&source->samples_file);
}

static json_t *describe_drive(const cal_drive *drive) {
    json_t *centers = json_array();
    for (size_t i = 0; i < drive->center_count; i++)
        json_array_append_new(centers, json_integer(drive->centers[i]));
    return json_pack("{ss so sI}", "source", drive->is_simulated ? "simulated" : "sequence",
                     "centers", centers, "half_window", (json_int_t)drive->half_window);
}

json_t *cal_source_describe(const cal_source *source) {
    json_t *digests = json_pack(
        "{ss* ss*}", CAL_SAMPLES_FILE_NAME,
        source->samples_path ? source->samples_file.digest.hex : nullptr, CAL_TRAJECTORY_NAME,
        source->samples_file.trajectory_path ? source->samples_file.trajectory_digest.hex
                                             : nullptr);
    size_t no_return_count = 0;
    for (const cal_scan *scan = source->scans.items;
         scan < source->scans.items + source->scans.count; scan++) {
        json_object_set_new(digests, scan->name, json_string(scan->digest.hex));
        no_return_count += scan->no_return_count;
    }
    json_t *input = source->samples_path ? json_pack("{ss}", "source", "samples")
                                         : describe_drive(&source->drive);
    json_object_update_new(
        input, json_pack("{sb sI so}", "has_check",
                         json_object_get(source->samples_file.document, "check") != nullptr,
                         "no_return_rows", (json_int_t)no_return_count, "scans", digests));
    return input;
}
