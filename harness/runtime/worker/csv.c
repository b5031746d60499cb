#include "harness/runtime/worker/csv.h"

#include "harness/base/buffer.h"
#include "harness/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LINE_ENDS "\r\n"
#define DIGITS "0123456789"

enum { MAX_COLUMNS = 1000, MAX_TITLE_LINES = 100, MAX_NUMBER_BYTES = 400 };
enum { UNUSED_COLUMN = -1, ID_COLUMN = -2 };
/* Parsing numbers takes longer than any workload's computation, so large files are parsed in
 * parallel. */
enum { CHUNK_COUNT = 256, MIN_PARALLEL_BYTES = 1 << 16 };

typedef struct {
    const char *terminators;          /* of a cell; the first is the delimiter */
    const char *blanks;               /* trimmed from both ends of a cell */
    const char *empty_row_characters; /* a line of only these is skipped */
    /* The decimal mark that writers of this dialect also use as a thousands separator. If it is 0,
     * the decimal mark is always a point. */
    char ambiguous_mark;
} csv_dialect;

static const csv_dialect dialects[] = {
    {.terminators = "," LINE_ENDS, .blanks = " \t", .empty_row_characters = ", \t"},
    {.terminators = ";" LINE_ENDS,
     .blanks = " \t",
     .empty_row_characters = "; \t",
     .ambiguous_mark = '.'},
    {.terminators = "\t" LINE_ENDS,
     .blanks = " ",
     .empty_row_characters = " \t",
     .ambiguous_mark = ','}};

typedef struct {
    const char *start;
    size_t length;
    bool ends_line;
} csv_cell;

/* Returns the cell at `*cursor` without its quotes and blanks, and advances past its terminator. */
static csv_cell read_cell(const char **cursor, const csv_dialect *dialect) {
    const char *start = *cursor + strspn(*cursor, dialect->blanks);
    bool is_quoted = *start == '"';
    start += is_quoted;
    const char *end = start;
    /* Finds the closing quote. Two adjacent quotes are an escaped one. */
    while (is_quoted && *(end += strcspn(end, "\"")) && end[1] == '"')
        end += 2;
    const char *next = end + strcspn(end, dialect->terminators);
    if (!is_quoted)
        for (end = next; end > start && strchr(dialect->blanks, end[-1]);)
            end--;
    *cursor = next + (*next != '\0');
    return (csv_cell){.start = start,
                      .length = (size_t)(end - start),
                      .ends_line = *next != *dialect->terminators};
}

static size_t split_line(const char **cursor, const csv_dialect *dialect, csv_cell *cells) {
    size_t count = 0;
    do
        cells[count++] = read_cell(cursor, dialect);
    while (!cells[count - 1].ends_line && count < MAX_COLUMNS);
    return count;
}

typedef struct {
    const csv_dialect *dialect;
    csv_cell names[MAX_COLUMNS];
    /* For each column of the file: its index in the table, UNUSED_COLUMN or ID_COLUMN. */
    int column_indices[MAX_COLUMNS];
    size_t column_count;
    size_t nonempty_count; /* as in pb_csv_columns */
} csv_header;

/* Maps each column called `name`, in any case, to `column_index`. Returns how many there are. */
static int assign_column(csv_header *header, csv_cell name, int column_index) {
    int match_count = 0;
    for (size_t i = 0; i < header->column_count; i++)
        if (header->names[i].length == name.length &&
            strncasecmp(header->names[i].start, name.start, name.length) == 0) {
            header->column_indices[i] = column_index;
            match_count++;
        }
    return match_count;
}

/* The header is the first line that, in some dialect, names all the required columns. */
static bool find_header(const char **cursor, const csv_cell *requested, size_t required_count,
                        csv_header *header, pb_error *error) {
    size_t max_match_count = 0;
    const char *line = *cursor;
    for (int skipped = 0; *line && skipped <= MAX_TITLE_LINES; skipped++) {
        for (header->dialect = dialects; header->dialect < dialects + PB_COUNT(dialects);
             header->dialect++) {
            *cursor = line;
            header->column_count = split_line(cursor, header->dialect, header->names);
            size_t match_count = 0;
            while (match_count < required_count &&
                   assign_column(header, requested[match_count], UNUSED_COLUMN))
                match_count++;
            if (match_count == required_count && !header->names[header->column_count - 1].ends_line)
                return pb_fail_invalid_input(error, "its header has over %d columns", MAX_COLUMNS);
            if (match_count == required_count)
                return true;
            max_match_count = match_count > max_match_count ? match_count : max_match_count;
        }
        line += strcspn(line, LINE_ENDS);
        line += strspn(line, LINE_ENDS);
    }
    return pb_fail_invalid_input(
        error, "it has no header with the column %.*s, between commas, semicolons or tabs",
        (int)requested[max_match_count].length, requested[max_match_count].start);
}

static bool read_header(const char **cursor, const char *names, size_t required_count,
                        csv_header *header, size_t *requested_count, pb_error *error) {
    csv_cell requested[MAX_COLUMNS];
    *requested_count = split_line(&names, dialects, requested);
    if (!find_header(cursor, requested, required_count, header, error))
        return false;
    for (size_t i = 0; i < header->column_count; i++)
        header->column_indices[i] = UNUSED_COLUMN;
    assign_column(header, (csv_cell){.start = "id", .length = 2}, ID_COLUMN);
    for (size_t k = 0; k < *requested_count; k++)
        if (assign_column(header, requested[k], (int)k) > 1)
            return pb_fail_invalid_input(error, "its header has the column %.*s twice",
                                         (int)requested[k].length, requested[k].start);
    return true;
}

/* Flags that accumulate the evidence about a file's decimal mark. */
enum { HAS_POINT = 1, HAS_COMMA = 2, MAYBE_GROUPED = 4, SURELY_DECIMAL = 8 };

/* Returns true for a `number` like 1,234, in which `mark` could be a thousands separator. */
static bool may_group_thousands(const char *number, const char *mark) {
    number += *number == '-' || *number == '+';
    return mark > number && mark - number <= 3 && *number != '0' && strlen(mark + 1) == 3 &&
           strspn(mark + 1, DIGITS) == 3;
}

static bool parse_number(csv_cell cell, const csv_dialect *dialect, double *value,
                         unsigned *marks) {
    char *end;
    if (!dialect->ambiguous_mark) {
        *value = strtod(cell.start, &end);
        return end == cell.start + cell.length;
    }
    char number[MAX_NUMBER_BYTES];
    if (cell.length >= sizeof number)
        return false;
    *(char *)mempcpy(number, cell.start, cell.length) = '\0';
    char *mark = strpbrk(number, ".,");
    if (mark) {
        *marks |= *mark == ',' ? HAS_COMMA : HAS_POINT;
        bool is_ambiguous = *mark == dialect->ambiguous_mark && may_group_thousands(number, mark);
        *marks |= is_ambiguous ? MAYBE_GROUPED : SURELY_DECIMAL;
        *mark = '.';
    }
    *value = strtod(number, &end);
    return !*end;
}

static bool check_decimal_marks(unsigned marks, const csv_dialect *dialect, pb_error *error) {
    if (marks & HAS_POINT && marks & HAS_COMMA)
        return pb_fail_invalid_input(
            error, "it has both decimal points and decimal commas; save it with one "
                   "kind, and no thousands separator");
    if (marks & MAYBE_GROUPED && !(marks & SURELY_DECIMAL))
        return pb_fail_invalid_input(
            error,
            "each '%c' in its numbers could be a thousands separator; save it with commas "
            "between cells, and decimal points",
            dialect->ambiguous_mark);
    return true;
}

/* A label is written out again without escapes, so it must need no quotes and must not be a
 * spreadsheet formula: only an integer may begin with a sign. */
static bool parse_label(csv_cell cell, pb_label *label) {
    if (cell.length >= sizeof label->text)
        return false;
    *(char *)mempcpy(label->text, cell.start, cell.length) = '\0';
    const char *character = label->text;
    while (isalnum((unsigned char)*character) || (*character && strchr("_.:/+-", *character)))
        character++;
    return !*character &&
           (!strchr("+-", *cell.start) || strspn(label->text + 1, DIGITS) + 1 == cell.length);
}

pb_label pb_format_row_label(size_t row) {
    pb_label label;
    snprintf(label.text, sizeof label.text, "%zu", row);
    return label;
}

/* Consecutive complete rows that one thread parses. */
typedef struct {
    const char *start, *end;
    size_t first_row, row_count;
    unsigned marks;
} row_chunk;

static bool read_row(const char **cursor, const csv_header *header, double *row, pb_label *id,
                     unsigned *marks, pb_error *error) {
    for (size_t i = 0; i < header->column_count; i++) {
        csv_cell cell = read_cell(cursor, header->dialect);
        int column_index = header->column_indices[i];
        if (cell.ends_line != (i + 1 == header->column_count))
            return pb_fail_invalid_input(error, "it does not have the header's %zu cells",
                                         header->column_count);
        if (!cell.length && column_index >= 0 && (size_t)column_index < header->nonempty_count)
            return pb_fail_invalid_input(error, "its %.*s is empty; remove totals and captions",
                                         (int)header->names[i].length, header->names[i].start);
        if (!cell.length)
            continue;
        if (column_index == ID_COLUMN && id && !parse_label(cell, id))
            return pb_fail_invalid_input(
                error, "its id is not up to %zu letters, digits and _.:/+-", sizeof id->text - 1);
        if (column_index >= 0 && !parse_number(cell, header->dialect, &row[column_index], marks))
            return pb_fail_invalid_input(error, "its %.*s is not a number",
                                         (int)header->names[i].length, header->names[i].start);
    }
    return true;
}

/* Returns the start of the first line from `cursor` on that has a nonempty cell, or the end of the
 * text. */
static const char *skip_empty_rows(const char *cursor, const csv_dialect *dialect) {
    for (;;) {
        const char *content = cursor + strspn(cursor, dialect->empty_row_characters);
        if (!*content)
            return content;
        if (*content != '\r' && *content != '\n')
            return cursor;
        cursor = content + 1;
    }
}

/* Returns an upper bound on the row count, which is exact unless a quoted cell has a line break. */
static size_t count_lines(const row_chunk *chunk, const csv_dialect *dialect) {
    size_t line_count = 0;
    for (const char *cursor = chunk->start;
         (cursor = skip_empty_rows(cursor, dialect)) < chunk->end; line_count++)
        cursor += strcspn(cursor, LINE_ENDS);
    return line_count;
}

/* Fills `chunks` and returns their number. Text with quotes is one chunk, because only parsing from
 * the start finds where its rows end. */
static size_t split_into_chunks(const char *cursor, const char *end, const csv_dialect *dialect,
                                row_chunk *chunks) {
    size_t size = (size_t)(end - cursor);
    size_t count = size < MIN_PARALLEL_BYTES || strchr(cursor, '"') ? 1 : CHUNK_COUNT;
    for (size_t i = 0; i < count; i++) {
        const char *target = end - (count - 1 - i) * (size / count);
        chunks[i] = (row_chunk){
            .start = cursor, .end = target > cursor ? target + strcspn(target, LINE_ENDS) : cursor};
        cursor = chunks[i].end;
    }
#pragma omp parallel for if (count > 1)
    for (size_t i = 0; i < count; i++)
        chunks[i].row_count = count_lines(&chunks[i], dialect);
    for (size_t i = 1; i < count; i++)
        chunks[i].first_row = chunks[i - 1].first_row + chunks[i - 1].row_count;
    return count;
}

static bool read_chunk(row_chunk *chunk, const csv_header *header, const pb_array *table,
                       pb_label *ids, pb_error *error) {
    chunk->row_count = 0;
    for (const char *cursor = chunk->start;
         (cursor = skip_empty_rows(cursor, header->dialect)) < chunk->end; chunk->row_count++) {
        size_t row_index = chunk->first_row + chunk->row_count;
        double *row = (double *)table->data + row_index * table->column_count;
        for (size_t k = 0; k < table->column_count; k++)
            row[k] = NAN;
        if (ids)
            ids[row_index] = pb_format_row_label(row_index);
        if (!read_row(&cursor, header, row, ids ? &ids[row_index] : nullptr, &chunk->marks, error))
            return pb_add_error_context(error, "row %zu", row_index);
    }
    return true;
}

bool pb_csv_parse(const pb_bytes *text, pb_csv_columns columns, pb_array *table, pb_label **ids,
                  pb_error *error) {
    *table = (pb_array){.type = PB_FLOAT64};
    if (strlen(text->data) != text->size)
        return pb_fail_invalid_input(
            error, "it is not UTF-8 text: it has a NUL at byte %zu; save it in UTF-8",
            strlen(text->data));
    const char *cursor = pb_skip_byte_order_mark(text->data);
    PB_AUTO csv_header *header = pb_allocate_zeroed(1, sizeof *header);
    header->nonempty_count = columns.nonempty_count;
    if (!read_header(&cursor, columns.names, columns.required_count, header, &table->column_count,
                     error))
        return false;
    row_chunk chunks[CHUNK_COUNT];
    size_t count = split_into_chunks(cursor, text->data + text->size, header->dialect, chunks);
    const row_chunk *last_chunk = &chunks[count - 1];
    size_t max_rows = last_chunk->first_row + last_chunk->row_count;
    table->data = pb_reserve_buffer(&(pb_buffer){0}, max_rows, pb_get_row_size(table));
    pb_label *labels = nullptr;
    if (ids)
        *ids = labels = pb_reserve_buffer(&(pb_buffer){0}, max_rows, sizeof *labels);
    if (!table->data || (ids && !labels))
        return pb_fail_out_of_memory(error);
    size_t first_failed = count;
    unsigned marks = 0;
#pragma omp parallel for schedule(dynamic) reduction(min : first_failed)                           \
    reduction(| : marks) if (count > 1)
    for (size_t i = 0; i < count; i++) {
        if (!read_chunk(&chunks[i], header, table, labels, &(pb_error){0}) && i < first_failed)
            first_failed = i;
        marks |= chunks[i].marks;
    }
    table->row_count = last_chunk->first_row + last_chunk->row_count;
    /* The parallel loop discards error messages, so the first chunk that failed is parsed again. */
    if (first_failed < count && !read_chunk(&chunks[first_failed], header, table, labels, error))
        return false;
    return check_decimal_marks(marks, header->dialect, error);
}
