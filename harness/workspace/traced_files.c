#include "harness/workspace/traced_files.h"

#include <string.h>
#include <unistd.h>

bool pb_consume_trace(pb_pool *pool, const char *trace, pb_traced_files *files) {
    pb_bytes records = {0};
    pb_error ignored;
    *files = (pb_traced_files){0};
    if (!pb_read_file(trace, PB_MAX_OUTPUT_BYTES, &records, &ignored))
        return false;
    unlink(trace);
    pb_pool_adopt(pool, records.data);
    for (size_t offset = 0; offset + sizeof(pb_file_access) < records.size;) {
        pb_file_access record;
        memcpy(&record, records.data + offset, sizeof record);
        const char *path = records.data + offset + sizeof record;
        pb_push(pool, *files, {.path = path, .ctime_ns = record.ctime_ns, .flags = record.flags});
        offset += sizeof record + strlen(path) + 1;
    }
    return true;
}
