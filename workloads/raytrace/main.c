/* The raytrace program. Each executable links this file with one variant. */
#include "harness/base/buffer.h"
#include "harness/base/variables.h"
#include "workloads/raytrace/png.h"

#include <stdlib.h>

enum { MAX_IMAGE_SIZE = 16384 };

typedef struct {
    pb_row_options rows;
    long height; /* pixels; 0 selects an aspect ratio of 16:9 */
    ray_problem problem;
    pb_buffer pixels;
} program_state;

static bool load_scene(void *self, pb_session *session, pb_error *error) {
    program_state *state = self;
    ray_scene *scene = &state->problem.scene;
    scene->image.width = (int32_t)state->rows.size;
    scene->image.height =
        (int32_t)(state->height ? state->height : (state->rows.size * 9 + 15) / 16);
    scene->image.pixels =
        pb_reserve_buffer(&state->pixels, ray_get_pixel_count(&scene->image), sizeof(ray_pixel));
    if (!scene->image.pixels)
        return pb_fail_out_of_memory(error);
    if (state->rows.input)
        return ray_read_scene(scene, session, state->rows.input, error);
    ray_generate_scene(scene, state->rows.seed);
    return true;
}

static bool render_scene(void *self, pb_session *session, pb_error *error) {
    return ray_render(&((program_state *)self)->problem, session->gpu, error);
}

static bool save_results(void *self, pb_session *session, pb_error *error) {
    const program_state *state = self;
    const ray_image *image = &state->problem.scene.image;
    size_t count = ray_get_pixel_count(image);
    json_object_update_new(session->result,
                           json_pack("{si si s{sI si}}", "width", image->width, "height",
                                     image->height, "work", "pixels", (json_int_t)count, "surfaces",
                                     image->surface_count));
    /* In an experiment the PNG is written next to the result file, as part of the timed work. */
    PB_AUTO char *default_path =
        getenv(PB_ENV_RESULT) ? pb_heap_sprintf("%s.png", getenv(PB_ENV_RESULT)) : nullptr;
    const char *path = state->rows.output ? state->rows.output : default_path;
    const pb_array pixels = {image->pixels, PB_UINT8, .row_count = count, .column_count = 3};
    if (!pb_save_array(session, "pixels", pixels, error))
        return false;
    return path ? ray_save_png(image, path, error) : true;
}

static void free_state(void *self) {
    free(((program_state *)self)->pixels.data);
}

int main([[maybe_unused]] int argc, char **argv) {
    program_state state = {.rows = {.size = 3840, .seed = 1}};
    const pb_option options[] = {
        PB_ROW_OPTIONS(state.rows, "width in pixels (3840)", MAX_IMAGE_SIZE),
        {"height", "N", "in pixels (9/16 of the width)", .integer = &state.height, .minimum = 1,
         .maximum = MAX_IMAGE_SIZE},
    };
    const pb_program program = {.name = "raytrace",
                                .kernels = ray_kernels,
                                .options = options,
                                .option_count = PB_COUNT(options),
                                .load = load_scene,
                                .evaluate = render_scene,
                                .finish = save_results,
                                .release = free_state};
    return pb_program_main(&program, &state, argv);
}
