#include "harness/parity/tensors/elements.h"

#include "harness/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* docs/outputs.md says how the tolerances were chosen. An audit applies them, so they are part of
 * the protocol's method. */
#define FLOAT64_TOLERANCE 1e-9, 1e-10
#define FLOAT32_TOLERANCE 2e-4, 5e-5
#define FLOAT4_TOLERANCE 0.3, 0.08

/* The positional columns are the name, the NumPy name, the safetensors name, the size, the
 * component count, and the tolerances `each` and `overall`. */
const pb_element_type pb_element_types[] = {
    {"bool", "b1", "BOOL", 1, 1, .encoding = PB_UNSIGNED},
    {"uint8", "u1", "U8", 1, 1, .encoding = PB_UNSIGNED},
    {"uint16", "u2", "U16", 2, 1, .encoding = PB_UNSIGNED},
    {"uint32", "u4", "U32", 4, 1, .encoding = PB_UNSIGNED},
    {"uint64", "u8", "U64", 8, 1, .encoding = PB_UNSIGNED},
    {"int8", "i1", "I8", 1, 1, .encoding = PB_SIGNED},
    {"int16", "i2", "I16", 2, 1, .encoding = PB_SIGNED},
    {"int32", "i4", "I32", 4, 1, .encoding = PB_SIGNED},
    {"int64", "i8", "I64", 8, 1, .encoding = PB_SIGNED},
    {"float64", "f8", "F64", 8, 1, FLOAT64_TOLERANCE, .encoding = PB_IEEE},
    {"float32", "f4", "F32", 4, 1, FLOAT32_TOLERANCE, .encoding = PB_IEEE},
    {"complex128", "c16", nullptr, 8, 2, FLOAT64_TOLERANCE, .encoding = PB_IEEE},
    {"complex64", "c8", "C64", 4, 2, FLOAT32_TOLERANCE, .encoding = PB_IEEE},
    {"float16", "f2", "F16", 2, 1, 8 * 0x1p-10, 1.5 * 0x1p-10, PB_SMALL_FLOAT,
     .layout = {10, 15, false, false}},
    {"bfloat16", "V2", "BF16", 2, 1, 8 * 0x1p-7, 1.5 * 0x1p-7, .encoding = PB_BFLOAT16},
    {"float8_e4m3fn", nullptr, "F8_E4M3", 1, 1, 0.15, 0.06, PB_SMALL_FLOAT,
     .layout = {3, 7, true, false}},
    {"float8_e4m3fnuz", nullptr, "F8_E4M3FNUZ", 1, 1, 0.15, 0.06, PB_SMALL_FLOAT,
     .layout = {3, 8, true, true}},
    {"float8_e5m2", "f1", "F8_E5M2", 1, 1, 0.3, 0.12, PB_SMALL_FLOAT,
     .layout = {2, 15, false, false}},
    {"float8_e5m2fnuz", nullptr, "F8_E5M2FNUZ", 1, 1, 0.3, 0.12, PB_SMALL_FLOAT,
     .layout = {2, 16, true, true}},
    {"float8_e8m0", nullptr, "F8_E8M0", 1, 1, .encoding = PB_UNSIGNED},
    /* NumPy saves every other type of one byte under this name, so only equal bytes can agree. */
    {"byte", "V1", nullptr, 1, 1, .encoding = PB_UNSIGNED},
    {"float8_e8m0fnu", nullptr, "F8_E8M0", 1, 1, .encoding = PB_UNSIGNED},
    {"float4_e2m1fn_x2", nullptr, "F4", 1, 1, FLOAT4_TOLERANCE, .encoding = PB_FLOAT4,
     .is_packed_pair = true},
    /* The safetensors names of the remaining types exist only in the files that steps write. */
    {"float4_e2m1fn", nullptr, "F4_UNPACKED", 1, 1, FLOAT4_TOLERANCE, .encoding = PB_FLOAT4},
    {"float64_scalars", nullptr, "F64_SCALARS", 8, 1, FLOAT64_TOLERANCE, .encoding = PB_IEEE,
     .has_own_scales = true},
    {"float32_scalars", nullptr, "F32_SCALARS", 4, 1, FLOAT32_TOLERANCE, .encoding = PB_IEEE,
     .has_own_scales = true},
    {PB_DIGEST_TYPE, nullptr, "DIGEST", 8, 1, .encoding = PB_UNSIGNED},
    {0}};

const pb_element_type *pb_find_element_type(const char *name) {
    const pb_element_type *type = pb_element_types;
    while (type->name && !pb_strings_equal(type->name, name))
        type++;
    return type->name ? type : nullptr;
}

static float decode_small_float(const pb_element_type *type, unsigned bits) {
    int mantissa_bits = type->layout.mantissa_bits;
    unsigned sign_bit = 1U << (8 * type->size - 1);
    unsigned magnitude = bits & (sign_bit - 1);
    unsigned mantissa = magnitude & ((1U << mantissa_bits) - 1);
    int exponent = (int)(magnitude >> mantissa_bits);
    float value = ldexpf((float)(mantissa | (exponent ? 1U << mantissa_bits : 0)),
                         (exponent ? exponent : 1) - type->layout.exponent_bias - mantissa_bits);
    if (!type->layout.is_finite_only && exponent == (int)((sign_bit - 1) >> mantissa_bits))
        value = mantissa ? NAN : INFINITY;
    else if (type->layout.has_unsigned_zero ? bits == sign_bit : magnitude == sign_bit - 1)
        value = NAN;
    return bits & sign_bit ? -value : value;
}

/* For each PB_SMALL_FLOAT type, the value of every bit pattern. Written once, and then read-only.
 */
static float *decode_tables[PB_COUNT(pb_element_types)];

static void fill_decode_tables(void) {
    for (const pb_element_type *type = pb_element_types; type->name; type++) {
        unsigned count = type->encoding == PB_SMALL_FLOAT ? 1U << 8 * type->size : 0;
        float *table = decode_tables[type - pb_element_types] =
            pb_allocate_zeroed(count, sizeof *table);
        for (unsigned bits = 0; bits < count; bits++)
            table[bits] = decode_small_float(type, bits);
    }
}

static float decode_bfloat16(uint16_t bits) {
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

static void widen_float4(const pb_element_type *type, const uint8_t *bytes, size_t count,
                         double *wide) {
    static const double e2m1_values[] = {0,    0.5,  1,  1.5,  2,  3,  4,  6,
                                         -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
    for (size_t i = 0; i < count; i++) {
        *wide++ = e2m1_values[bytes[i] & 0xf];
        if (type->is_packed_pair)
            *wide++ = e2m1_values[bytes[i] >> 4];
    }
}

/* One case of the switch in pb_widen_values, whose key combines the encoding and the size. */
#define WIDEN(encoding, stored_type, expression)                                                   \
    case (size_t)(encoding) * 16 + sizeof(stored_type):                                            \
        for (size_t i = 0; i < count; i++) {                                                       \
            stored_type value = ((const stored_type *)values)[i];                                  \
            wide[i] = (double)(expression);                                                        \
        }                                                                                          \
        break

void pb_widen_values(const pb_element_type *type, const void *values, size_t count, double *wide) {
    static pthread_once_t tables_once = PTHREAD_ONCE_INIT;
    pthread_once(&tables_once, fill_decode_tables);
    const float *table = decode_tables[type - pb_element_types];
    switch ((size_t)type->encoding * 16 + type->size) {
        WIDEN(PB_UNSIGNED, uint8_t, value);
        WIDEN(PB_UNSIGNED, uint16_t, value);
        WIDEN(PB_UNSIGNED, uint32_t, value);
        WIDEN(PB_UNSIGNED, uint64_t, value);
        WIDEN(PB_SIGNED, int8_t, value);
        WIDEN(PB_SIGNED, int16_t, value);
        WIDEN(PB_SIGNED, int32_t, value);
        WIDEN(PB_SIGNED, int64_t, value);
        WIDEN(PB_IEEE, float, value);
        WIDEN(PB_IEEE, double, value);
        WIDEN(PB_BFLOAT16, uint16_t, decode_bfloat16(value));
        WIDEN(PB_SMALL_FLOAT, uint8_t, table[value]);
        WIDEN(PB_SMALL_FLOAT, uint16_t, table[value]);
    case (size_t)PB_FLOAT4 * 16 + 1:
        widen_float4(type, values, count, wide);
        break;
    default:
        abort();
    }
}

void pb_swap_bytes(const pb_element_type *type, void *values, size_t count) {
    for (size_t i = 0; type->size == 2 && i < count; i++)
        ((uint16_t *)values)[i] = __builtin_bswap16(((uint16_t *)values)[i]);
    for (size_t i = 0; type->size == 4 && i < count; i++)
        ((uint32_t *)values)[i] = __builtin_bswap32(((uint32_t *)values)[i]);
    for (size_t i = 0; type->size == 8 && i < count; i++)
        ((uint64_t *)values)[i] = __builtin_bswap64(((uint64_t *)values)[i]);
}

static bool fits_in_float(const pb_element_type *type) {
    return !pb_is_integer_type(type) && type->size <= sizeof(float);
}

char *pb_format_value(const pb_element_type *type, const void *value) {
    if (type->size == 8 && type->encoding == PB_UNSIGNED)
        return pb_heap_sprintf("%" PRIu64, *(const uint64_t *)value);
    if (type->size == 8 && type->encoding == PB_SIGNED)
        return pb_heap_sprintf("%" PRId64, *(const int64_t *)value);
    double wide[2] = {0};
    pb_widen_values(type, value, 1, wide);
    if (type->is_packed_pair)
        return pb_heap_sprintf("%g %g", wide[0], wide[1]);
    /* 9 and 17 significant digits round-trip a float and a double. */
    return isnan(*wide) ? pb_heap_sprintf("nan")
                        : pb_heap_sprintf("%.*g", fits_in_float(type) ? 9 : 17, *wide);
}

double pb_parse_value(const pb_element_type *type, const char *text) {
    return fits_in_float(type) ? strtof(text, nullptr) : strtod(text, nullptr);
}
