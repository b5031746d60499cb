/* Writes examples/rig, or the same rig at another density. Usage: rig-example DIRECTORY [--thinning
 * N] */
#include "harness/base/options.h"
#include "workloads/calibration/input/pose.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/simulator/rig.h"

static json_t *encode_pose(const cal_rigid *pose) {
    double q[4];
    cal_rigid_to_quaternion(pose, q);
    return json_pack("{s[fff] so}", "translation", pose->m[0][3], pose->m[1][3], pose->m[2][3],
                     "quaternion_xyzw", cal_encode_json_numbers(q, 4));
}

/* Writes `scan` to `directory`/`name` as PCD. Returns a new object {`key`: `name`, "pose": ...}, or
 * NULL on a write error. */
static json_t *write_scan(const char *directory, const char *key, const char *name,
                          const cal_rig_scan *scan, pb_error *error) {
    PB_AUTO_BYTES bytes = {0};
    FILE *file = open_memstream(&bytes.data, &bytes.size);
    fprintf(file,
            "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH %zu\nHEIGHT 1\n"
            "VIEWPOINT 0 0 0 1 0 0 0\nPOINTS %zu\nDATA binary\n",
            scan->count, scan->count);
    for (size_t i = 0; i < scan->count; i++)
        fwrite(&scan->rows[i], sizeof(float), 3, file);
    fclose(file);
    PB_AUTO char *path = pb_heap_join_path(directory, name);
    if (!pb_write_file(path, bytes.data, bytes.size, error))
        return nullptr;
    return json_pack("{ss so}", key, name, "pose", encode_pose(&scan->pose));
}

static json_t *write_sample(const char *directory, const cal_rig *rig, int index, pb_error *error) {
    PB_AUTO char *target = pb_heap_sprintf("side-%d.pcd", index);
    json_auto_t *sample = write_scan(directory, "target", target, &rig->targets[index], error);
    json_auto_t *references = json_array();
    for (int k = 0; sample && k < CAL_RIG_REFERENCES; k++) {
        PB_AUTO char *name = pb_heap_sprintf("roof-%d-%d.pcd", index, k);
        if (json_array_append_new(references, write_scan(directory, "scan", name,
                                                         &rig->references[index][k], error)) != 0)
            return nullptr;
    }
    json_object_update_new(sample, json_pack("{si sO}", "block", index, "references", references));
    return json_incref(sample);
}

/* Writes the scans and samples.json, whose "check" is the true transform. */
static bool write_rig(const char *directory, const cal_rig *rig, pb_error *error) {
    cal_random random = cal_create_generator(1);
    cal_rigid guess = cal_rig_draw_guess(rig, 2, 0.1, &random);
    json_auto_t *samples_file =
        json_pack("{ss ss so so si s[]}", "reference_frame", "roof_lidar", "target_frame",
                  "side_lidar", "initial", encode_pose(&guess), "check", encode_pose(&rig->truth),
                  "clock_uncertainty", 0, "samples");
    for (int i = 0; i < CAL_RIG_SAMPLES; i++)
        if (json_array_append_new(json_object_get(samples_file, "samples"),
                                  write_sample(directory, rig, i, error)) != 0)
            return false;
    PB_AUTO char *path = pb_heap_join_path(directory, "samples.json");
    if (json_dump_file(samples_file, path, JSON_INDENT(1) | JSON_REAL_PRECISION(10)) != 0)
        return pb_fail(error, "cannot write %s: %m", path);
    return true;
}

int main(int argc, char **argv) {
    const char *directory = "examples/rig";
    long thinning = 16;
    const pb_option option = {"thinning",           "N",          "cast only every Nth column",
                              .integer = &thinning, .minimum = 1, .maximum = 100};
    pb_error error;
    if (!pb_options_parse(&option, 1, argv + (argc > 0), &directory, 1, &error))
        return pb_error_report(stderr, "rig-example", &error);
    cal_rig rig = cal_rig_simulate(CAL_STREET, CAL_DENSE, 1, (int)thinning);
    bool ok = write_rig(directory, &rig, &error);
    cal_rig_free(&rig);
    return ok ? PB_OK : pb_error_report(stderr, "rig-example", &error);
}
