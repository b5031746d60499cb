#include "workloads/raytrace/png.h"

#include "harness/base/buffer.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { STRIP_ROWS = 32, FILTER_UP = 2, RAW_WINDOW = -15, MEMORY_LEVEL = 8, FLUSH_MARGIN = 16 };

/* A part of the image's single deflate stream. It ends on a byte boundary, so strips can be
 * concatenated. */
typedef struct {
    uint8_t *data;
    size_t size, filtered_size; /* bytes after and before compression */
    uLong checksum;             /* Adler-32, of the filtered rows */
} png_strip;

/* Applies PNG's Up filter to rows [first, end): each output row is the filter type, then its
 * difference from the row above. `row_size` is in bytes. */
static void filter_rows(const uint8_t *pixels, size_t row_size, size_t first, size_t end,
                        uint8_t *output) {
    for (size_t row = first; row < end; row++, output += row_size) {
        const uint8_t *current = pixels + row * row_size;
        *output++ = FILTER_UP;
        for (size_t i = 0; i < row_size; i++)
            output[i] = (uint8_t)(current[i] - (row ? current[i - row_size] : 0));
    }
}

/* Returns false if memory runs out. The caller frees strip->data in either case. */
static bool compress_strip(const ray_image *image, size_t first_row, png_strip *strip) {
    size_t row_size = (size_t)image->width * sizeof(ray_pixel), height = (size_t)image->height;
    size_t end_row = first_row + STRIP_ROWS < height ? first_row + STRIP_ROWS : height;
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, RAW_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY))
        return false;
    strip->filtered_size = stream.avail_in = (uInt)((end_row - first_row) * (row_size + 1));
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in) + FLUSH_MARGIN;
    uint8_t *filtered = stream.next_in = malloc(stream.avail_in);
    strip->data = stream.next_out = malloc(stream.avail_out);
    bool ok = filtered && strip->data;
    if (ok) {
        filter_rows((const uint8_t *)image->pixels, row_size, first_row, end_row, filtered);
        strip->checksum = adler32(1, filtered, stream.avail_in);
        ok = deflate(&stream, end_row == height ? Z_FINISH : Z_SYNC_FLUSH) >= Z_OK &&
             stream.avail_out;
    }
    strip->size = stream.total_out;
    deflateEnd(&stream);
    free(filtered);
    return ok;
}

static void write_chunk(FILE *file, const char *type, const void *data, size_t size) {
    uint32_t length = htobe32((uint32_t)size);
    uint32_t crc = htobe32((uint32_t)crc32_z(crc32(0, (const Bytef *)type, 4), data, size));
    fwrite(&length, sizeof length, 1, file);
    fputs(type, file);
    fwrite(data, 1, size, file);
    fwrite(&crc, sizeof crc, 1, file);
}

static void write_chunks(FILE *file, const ray_image *image, const png_strip *strips,
                         size_t count) {
    uint8_t header[13] = {[8] = 8 /* bit depth */, 2 /* RGB */};
    const uint32_t dimensions[] = {htobe32((uint32_t)image->width),
                                   htobe32((uint32_t)image->height)};
    memcpy(header, dimensions, sizeof dimensions);
    fputs("\x89PNG\r\n\x1a\n", file);
    write_chunk(file, "IHDR", header, sizeof header);
    write_chunk(file, "sRGB", "", 1);
    write_chunk(file, "IDAT", "\x78\x01", 2); /* zlib's header */
    uLong checksum = 1;
    for (const png_strip *strip = strips; strip < strips + count; strip++) {
        write_chunk(file, "IDAT", strip->data, strip->size);
        checksum = adler32_combine(checksum, strip->checksum, (z_off_t)strip->filtered_size);
    }
    write_chunk(file, "IDAT", &(uint32_t){htobe32((uint32_t)checksum)}, sizeof(uint32_t));
    write_chunk(file, "IEND", "", 0);
}

static bool write_file(const char *path, const ray_image *image, const png_strip *strips,
                       size_t count, pb_error *error) {
    FILE *file = fopen(path, "we");
    if (!file)
        return pb_fail(error, "cannot write %s: %m", path);
    write_chunks(file, image, strips, count);
    bool written = !ferror(file);
    if (fclose(file) != 0 || !written)
        return pb_fail(error, "cannot write %s: %m", path);
    return true;
}

bool ray_save_png(const ray_image *image, const char *path, pb_error *error) {
    size_t count = ((size_t)image->height + STRIP_ROWS - 1) / STRIP_ROWS;
    PB_AUTO png_strip *strips = pb_allocate_zeroed(count, sizeof *strips);
    bool ok = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : ok)
    for (size_t i = 0; i < count; i++)
        ok = ok && compress_strip(image, i * STRIP_ROWS, &strips[i]);
    ok = ok ? write_file(path, image, strips, count, error) : pb_fail_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        free(strips[i].data);
    return ok;
}
