#include "harness/runtime/step/arrays.h"

#include "harness/parity/tensors/tensor.h"
#include "harness/runtime/step/binding.h"
#include "harness/runtime/step/checksum.h"

enum { CHUNK_BYTES = 1 << 24, SAMPLE_COUNT = 32, SAMPLE_BYTES = 64 };

typedef struct {
    pb_binding_list callbacks; /* first, so that a pairbench_list pointer converts to this type */
    pb_pool *pool;
    pb_step_arrays *arrays;
    pb_error *error;
    bool has_failed;
} list_builder;

/* A name is written without escapes into a JSON header and into a line of text. */
static const char *sanitize_name(pb_pool *pool, const char *source) {
    char *name = pb_pool_strdup(pool, source);
    pb_sanitize_in_place(name, strlen(name), "");
    for (char *character = name; (character = strpbrk(character, "\"\\"));)
        *character = '\'';
    return name;
}

/* Sets the shape, strides, sizes and span of `array`. Returns false if an extent is negative, a
 * size overflows, or a nonempty array has no data. */
static bool compute_layout(pb_pool *pool, const pairbench_array *source, pb_step_array *array) {
    int64_t packed_size = (int64_t)array->type->size * array->type->component_count;
    int64_t lowest = 0, end = packed_size;
    bool is_contiguous = true;
    for (int axis = source->rank; axis--;) {
        int64_t extent = source->shape[axis];
        int64_t stride = source->strides ? source->strides[axis] : packed_size;
        int64_t last_offset, *bound = stride < 0 ? &lowest : &end;
        is_contiguous &= extent == 1 || stride == packed_size;
        if (extent < 0 || __builtin_mul_overflow(extent - 1, stride, &last_offset) ||
            __builtin_add_overflow(*bound, last_offset, bound) ||
            __builtin_mul_overflow(packed_size, extent, &packed_size))
            return false;
    }
    for (int axis = 0; axis < source->rank; axis++) {
        pb_push(pool, array->shape, source->shape[axis]);
        if (!is_contiguous)
            pb_push(pool, array->strides, source->strides[axis]);
    }
    array->packed_size = (size_t)packed_size;
    array->first_element_offset = (size_t)-lowest;
    if (!packed_size || !source->data)
        return !packed_size;
    array->span = (pb_span){.start = (char *)source->data + lowest,
                            .size = (size_t)(end - lowest),
                            .device = pb_find_owning_device(source->data)};
    return true;
}

static uint64_t sum_words(const char *data, size_t size, size_t first_index) {
    uint64_t sum = 0;
    for (size_t i = 0; i * PB_WORD_BYTES < size; i++)
        sum += pb_mix_word(pb_load_word((const unsigned char *)data, size, i), first_index + i);
    return sum;
}

static uint64_t hash_text(const char *text) {
    return sum_words(text, strlen(text), 0);
}

/* `kind` is the name of an array's type, or the description of another value. */
static uint64_t compute_signature(const pb_step_array *array, const char *kind) {
    uint64_t signature = hash_text(kind);
    PB_EACH (extent, array->shape)
        signature = pb_mix_word(signature, (uint64_t)*extent);
    PB_EACH (stride, array->strides)
        signature = pb_mix_word(signature, (uint64_t)*stride);
    return signature;
}

static bool append_array(list_builder *builder, pb_step_array array, const char *kind) {
    array.signature = compute_signature(&array, kind);
    pb_push(builder->pool, *builder->arrays, array);
    if (builder->arrays->count > PB_MAX_TENSORS)
        return pb_fail(builder->error, "has over %d arrays; stack small ones into one",
                       PB_MAX_TENSORS);
    return true;
}

static bool add_array(list_builder *builder, const pairbench_array *source) {
    pb_step_array array = {.name = sanitize_name(builder->pool, source->name ?: ""),
                           .type = pb_find_element_type(source->type),
                           .is_copy = source->is_copy};
    if (!array.type)
        return pb_fail(builder->error, "lists %s with the unsupported element type %s", array.name,
                       pb_sanitize_text(source->type ?: "NULL").text);
    if (source->rank < 0 || source->rank >= PB_MAX_RANK)
        return pb_fail(builder->error, "lists %s with rank %d; the rank must be from 0 to %d",
                       array.name, source->rank, PB_MAX_RANK - 1);
    if (!compute_layout(builder->pool, source, &array))
        return pb_fail(builder->error,
                       "lists %s with NULL data, a negative extent or a size that overflows",
                       array.name);
    return append_array(builder, array, array.type->name);
}

static void handle_add(pairbench_list *list, const pairbench_array *source) {
    list_builder *builder = (list_builder *)list;
    if (!builder->has_failed)
        builder->has_failed = !add_array(builder, source);
}

static void handle_describe(pairbench_list *list, const char *name, const char *text) {
    list_builder *builder = (list_builder *)list;
    pb_step_array value = {.name = sanitize_name(builder->pool, name),
                           .description = sanitize_name(builder->pool, text),
                           .is_copy = true};
    if (!builder->has_failed)
        builder->has_failed = !append_array(builder, value, value.description);
}

static void add_property(pb_pool *pool, pb_step_array *array, const char *property) {
    array->properties =
        array->properties ? pb_pool_sprintf(pool, "%s, %s", array->properties, property) : property;
}

static void handle_annotate(pairbench_list *list, const char *property) {
    list_builder *builder = (list_builder *)list;
    if (!builder->has_failed && builder->arrays->count)
        add_property(builder->pool, &builder->arrays->items[builder->arrays->count - 1],
                     sanitize_name(builder->pool, property));
}

bool pb_list_arrays(pb_pool *pool, pb_list_callback *callback, void *self, pb_step_arrays *arrays,
                    pb_error *error) {
    *arrays = (pb_step_arrays){0};
    list_builder builder = {.callbacks = {.list.add = handle_add,
                                          .describe = handle_describe,
                                          .annotate = handle_annotate},
                            .pool = pool,
                            .arrays = arrays,
                            .error = error};
    const char *failure = callback ? callback(self, &builder.callbacks.list) : nullptr;
    if (failure)
        return pb_fail(error, "%s", failure);
    if (builder.has_failed)
        return false;
    size_t listed_count = arrays->count;
    if (pb_sort_unique(*arrays) != listed_count)
        return pb_fail(error, "lists two arrays with the same name; give each a unique name");
    return true;
}

static const pb_step_array *find_overlap(pb_step_arrays arrays, const pb_step_array *array) {
    uintptr_t start = (uintptr_t)array->span.start, end = start + array->span.size;
    PB_EACH (other, arrays) {
        uintptr_t other_start = (uintptr_t)other->span.start;
        if (!other->is_copy && other_start < end && start < other_start + other->span.size)
            return other;
    }
    return nullptr;
}

void pb_annotate_layouts(pb_pool *pool, pb_step_arrays results, pb_step_arrays inputs) {
    PB_EACH (result, results) {
        if (result->is_copy || !result->packed_size)
            continue;
        pb_strings strides = {0};
        PB_EACH (stride, result->strides)
            pb_push(pool, strides, pb_pool_sprintf(pool, "%ld", *stride));
        if (strides.count)
            add_property(pool, result,
                         pb_pool_sprintf(pool, "not contiguous, with byte strides %s",
                                         pb_join_strings(pool, strides, " ")));
        pb_step_arrays earlier = {.items = results.items,
                                  .count = (size_t)(result - results.items)};
        const pb_step_array *aliased =
            find_overlap(inputs, result) ?: find_overlap(earlier, result);
        if (aliased)
            add_property(pool, result, pb_pool_sprintf(pool, "an alias of %s", aliased->name));
    }
}

bool pb_compute_checksum(pb_span span, uint64_t *sum, pb_error *error) {
    *sum = span.device ? 0 : sum_words(span.start, span.size, 0);
    if (!span.device || pb_device_compute_checksum(span.device, span.start, span.size, sum))
        return true;
    /* Without the checksum kernel, the data is summed on the host. */
    PB_AUTO char *chunk = pb_allocate_zeroed(span.size < CHUNK_BYTES ? span.size : CHUNK_BYTES, 1);
    for (size_t offset = 0; offset < span.size; offset += CHUNK_BYTES) {
        size_t size = span.size - offset < CHUNK_BYTES ? span.size - offset : CHUNK_BYTES;
        if (!pb_device_copy(span.device, chunk, span.start + offset, size, error))
            return false;
        *sum += sum_words(chunk, size, offset / PB_WORD_BYTES);
    }
    return true;
}

/* The samples are read from the end, which a background writer reaches last. */
bool pb_compute_sampled_checksum(pb_span span, uint64_t *sum, pb_error *error) {
    if (span.device || span.size <= (size_t)SAMPLE_COUNT * SAMPLE_BYTES)
        return pb_compute_checksum(span, sum, error);
    *sum = 0;
    for (size_t i = SAMPLE_COUNT; i--;)
        *sum += sum_words(span.start + (span.size - SAMPLE_BYTES) * i / (SAMPLE_COUNT - 1),
                          SAMPLE_BYTES, i * SAMPLE_BYTES);
    return true;
}

bool pb_compute_checksums(pb_step_arrays arrays, pb_error *error) {
    PB_EACH (array, arrays)
        if (!pb_compute_checksum(array->span, &array->checksum, error))
            return false;
    return true;
}

bool pb_copy_span(pb_span to, pb_span from, pb_error *error) {
    pb_device *device = to.device ?: from.device;
    if (device)
        return pb_device_copy(device, to.start, from.start, from.size, error);
    if (from.size)
        memcpy(to.start, from.start, from.size);
    return true;
}

bool pb_duplicate_span(pb_span span, pb_span *copy, pb_error *error) {
    *copy = span;
    copy->start = span.device ? pb_device_allocate(span.device, span.size) : nullptr;
    if (!copy->start)
        *copy = (pb_span){.start = malloc(span.size + 1), .size = span.size};
    if (!copy->start)
        return pb_fail(error, "ran out of memory for a copy of an array of %zu bytes", span.size);
    return pb_copy_span(*copy, span, error);
}

void pb_free_span(pb_span copy) {
    if (copy.device)
        pb_device_free(copy.device, copy.start);
    else
        free(copy.start);
}
