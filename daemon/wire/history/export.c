#include "daemon/wire/history/export.h"

#include "daemon/base/memory.h"
#include "daemon/wire/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char format_name[] = "kevald-export";

static void end_line(kv_writer *line, FILE *out) {
    kv_end_object(line);
    char *text = kv_writer_finish_line(line);
    fputs(text, out);
    free(text);
}

void kv_export_begin(FILE *out, bool has_rulings) {
    kv_writer line = {0};
    kv_begin_object(&line, NULL);
    kv_write_text(&line, "format", format_name);
    kv_write_integer(&line, "version", has_rulings ? KV_EXPORT_VERSION : 1);
    end_line(&line, out);
}

void kv_export_add(FILE *out, kv_export_kind kind, const char *document) {
    kv_writer line = {0};
    kv_begin_object(&line, NULL);
    kv_write_verbatim(&line, kv_export_kinds[kind], document);
    end_line(&line, out);
}

void kv_export_end(FILE *out, int64_t count) {
    kv_writer line = {0};
    kv_begin_object(&line, NULL);
    kv_write_integer(&line, "count", count);
    end_line(&line, out);
}

void kv_export_reader_free(kv_export_reader *reader) {
    free(reader->line);
}

static bool fail_cut_off(kv_error *error) {
    return kv_fail(error, KV_INVALID, "the export is cut off: it ends before its count");
}

/* The parser counts lines from the one that it was given, so only its column is kept. */
static bool fail_unparsed(const kv_export_reader *reader, kv_error *error) {
    if (reader->inside && feof(reader->file))
        return fail_cut_off(error);
    const char *column = strstr(error->detail, "column");
    return column && kv_fail(error, KV_MALFORMED, "it isn't one JSON object, at %s", column);
}

/* Skips blank lines, and leaves *json NULL at the end of the file. */
static bool read_line(kv_export_reader *reader, json_t **json, off_t *offset, kv_error *error) {
    if (!reader->line)
        reader->line = kv_allocate(KV_MAX_EXPORT_LINE, 1); /* pages cost nothing until used */
    *json = NULL;
    for (;;) {
        *offset = ftello(reader->file);
        if (!fgets(reader->line, KV_MAX_EXPORT_LINE, reader->file))
            return !ferror(reader->file) || kv_fail(error, KV_UNAVAILABLE, "can't read it: %m");
        reader->line_number++;
        size_t size = ftello(reader->file) - *offset;
        if (size == KV_MAX_EXPORT_LINE - 1)
            return kv_fail(error, KV_TOO_LARGE, "it is longer than the limit of %d MiB",
                           KV_MAX_EXPORT_LINE >> 20);
        if (strspn(reader->line, " \t\r\n") == size)
            continue;
        if (kv_json_count_values(reader->line, size) > KV_MAX_DOCUMENT_VALUES)
            return kv_fail(error, KV_TOO_LARGE, "it has more than the limit of %d JSON values",
                           KV_MAX_DOCUMENT_VALUES);
        *json = kv_json_parse(reader->line, size, error);
        return *json || fail_unparsed(reader, error);
    }
}

static bool read_header(kv_export_reader *reader, const json_t *json, kv_error *error) {
    const char *format = json_string_value(json_object_get(json, "format"));
    json_int_t version = json_integer_value(json_object_get(json, "version"));
    if (!format || strcmp(format, format_name) != 0 || version < 1)
        return kv_fail(error, KV_INVALID,
                       "an export starts with a header such as {\"format\":\"%s\",\"version\":1}, "
                       "and has nothing after its count",
                       format_name);
    if (version > KV_EXPORT_VERSION)
        return kv_invalid(error, "/version",
                          "the export has version %lld, from a newer kevald; this one reads up to "
                          "version %d",
                          version, KV_EXPORT_VERSION);
    reader->begun = reader->inside = true;
    reader->count = 0;
    return true;
}

static bool read_count(kv_export_reader *reader, const json_t *json, kv_error *error) {
    const json_t *count = json_object_get(json, "count");
    if (json_object_get(json, "format"))
        return fail_cut_off(error);
    if (!json_is_integer(count))
        return kv_fail(error, KV_INVALID,
                       "it must hold a \"run\", \"job\", \"waiver\", \"retirement\" or "
                       "\"acceptance\", or the \"count\"");
    if (json_integer_value(count) != reader->count)
        return kv_invalid(error, "/count",
                          "the export is cut off or changed: its count is %lld, but it has %" PRId64
                          " records",
                          json_integer_value(count), reader->count);
    reader->inside = false;
    return true;
}

static bool next_entry(kv_export_reader *reader, kv_export_entry *entry, off_t *offset,
                       kv_error *error) {
    for (json_t *json; read_line(reader, &json, offset, error);) {
        if (!json) {
            *offset = -1;
            return (reader->begun && !reader->inside) || fail_cut_off(error);
        }
        if (reader->inside && kv_export_kind_of(json) != KV_EXPORTED_END) {
            reader->count++;
            return kv_export_entry_read(json, reader->line, entry, error);
        }
        bool sound = (reader->inside ? read_count : read_header)(reader, json, error);
        json_decref(json);
        if (!sound)
            break;
    }
    return false;
}

bool kv_export_next(kv_export_reader *reader, kv_export_entry *entry, off_t *offset,
                    kv_error *error) {
    if (next_entry(reader, entry, offset, error))
        return true;
    kv_error cause = *error;
    kv_fail(error, cause.kind, "nothing was imported, because of line %" PRId64 ": %s",
            reader->line_number ? reader->line_number : 1, cause.detail);
    memcpy(error->pointer, cause.pointer, sizeof error->pointer);
    return false;
}

bool kv_export_reread(kv_export_reader *reader, off_t offset, kv_export_entry *entry,
                      kv_error *error) {
    json_t *json;
    if (fseeko(reader->file, offset, SEEK_SET) != 0)
        return kv_fail(error, KV_UNAVAILABLE, "can't read the export: %m");
    return read_line(reader, &json, &offset, error) && (json || fail_cut_off(error)) &&
           kv_export_entry_read(json, reader->line, entry, error);
}
