#include "workloads/calibration/rig/downsample.h"

#include <stdlib.h>

constexpr double MAX_RANGE = 1000.0; /* m */

enum { INITIAL_CAPACITY = 1 << 12, AXIS_BITS = 21 };

typedef struct {
    uint64_t key;
    cal_vec sum;
    double count;
} voxel;

typedef struct {
    voxel *voxels; /* [capacity] */
    uint32_t
        *slots; /* [2 * capacity], with linear probing: a voxel's index plus one, or 0 if empty */
    size_t count, capacity;
} voxel_table;

/* Packs the three voxel coordinates. The grid is rotated, because noise would split a wall that is
 * parallel to a voxel face into two layers. */
static inline uint64_t compute_voxel_key(cal_vec point, double inverse_size) {
    static const cal_rigid grid_rotation = {
        {{2. / 7, 3. / 7, 6. / 7}, {3. / 7, -6. / 7, 2. / 7}, {6. / 7, 2. / 7, -3. / 7}}};
    const double origin_offset = (1 << (AXIS_BITS - 1)) + 0.5;
    cal_vec p = cal_scale(cal_rotate(&grid_rotation, point), inverse_size);
    return (uint64_t)(int64_t)(p.x + origin_offset) << 2 * AXIS_BITS |
           (uint64_t)(int64_t)(p.y + origin_offset) << AXIS_BITS |
           (uint64_t)(int64_t)(p.z + origin_offset);
}

static inline uint64_t mix_bits(uint64_t key) {
    key = (key ^ key >> 31) * 0x9e3779b97f4a7c15;
    key = (key ^ key >> 29) * 0x9e3779b97f4a7c15;
    return key ^ key >> 32;
}

uint64_t cal_hash_voxel(cal_vec point, double voxel_size) {
    return mix_bits(compute_voxel_key(point, 1 / voxel_size));
}

static uint32_t *find_slot(const voxel_table *table, uint64_t key) {
    size_t mask = 2 * table->capacity - 1, index = mix_bits(key) & mask;
    while (table->slots[index] && table->voxels[table->slots[index] - 1].key != key)
        index = (index + 1) & mask;
    return &table->slots[index];
}

static bool grow_table(voxel_table *table) {
    table->capacity = table->capacity ? 4 * table->capacity : INITIAL_CAPACITY;
    voxel *voxels = reallocarray(table->voxels, table->capacity, sizeof *voxels);
    if (!voxels)
        return false;
    table->voxels = voxels;
    free(table->slots);
    table->slots = calloc(2 * table->capacity, sizeof *table->slots);
    for (size_t i = 0; table->slots && i < table->count; i++)
        *find_slot(table, voxels[i].key) = (uint32_t)i + 1;
    return table->slots;
}

/* Returns NULL if memory runs out. */
static voxel *find_or_add_voxel(voxel_table *table, uint64_t key) {
    if (table->count == table->capacity && !grow_table(table))
        return nullptr;
    uint32_t *slot = find_slot(table, key);
    if (!*slot) {
        table->voxels[table->count] = (voxel){.key = key};
        *slot = (uint32_t)++table->count;
    }
    return &table->voxels[*slot - 1];
}

static bool accumulate_points(voxel_table *table, cal_view cloud, cal_rigid transform,
                              double inverse_size) {
    voxel *last_voxel = nullptr;
    for (size_t row = 0; row < cloud.rows; row++) {
        cal_vec input_point = cal_view_get_point(&cloud, row),
                point = cal_transform(&transform, input_point);
        if (!cal_is_in_range(input_point))
            return false;
        if (cal_dot(point, point) > MAX_RANGE * MAX_RANGE)
            continue;
        uint64_t key = compute_voxel_key(point, inverse_size);
        if ((!last_voxel || last_voxel->key != key) &&
            !(last_voxel = find_or_add_voxel(table, key)))
            return false;
        last_voxel->sum = cal_add(last_voxel->sum, point);
        last_voxel->count++;
    }
    return true;
}

bool cal_downsample(const cal_view *cloud, const cal_rigid *transform, double voxel_size,
                    cal_points *output) {
    voxel_table table = {0};
    cal_vec *means = nullptr;
    if (accumulate_points(&table, *cloud, *transform, 1 / voxel_size))
        means = calloc(table.count + 1, sizeof *means);
    for (size_t i = 0; means && i < table.count; i++)
        means[i] = cal_scale(table.voxels[i].sum, 1 / table.voxels[i].count);
    free(table.voxels);
    free(table.slots);
    free(output->items);
    *output = (cal_points){.items = means, .count = means ? table.count : 0};
    return means;
}
