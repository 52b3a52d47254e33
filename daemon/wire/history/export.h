/* The export format: JSON Lines of records, between a version header and a count. */
#pragma once

#include "daemon/wire/history/export_entry.h"

#include <stdio.h>

enum { KV_EXPORT_VERSION = 2, KV_MAX_EXPORT_LINE = 64 << 20 };

/* Version 2 added rulings. An export without any stays version 1, which an older
 * daemon takes. */
void kv_export_begin(FILE *out, bool has_rulings);
void kv_export_add(FILE *out, kv_export_kind kind, const char *document);
void kv_export_end(FILE *out, int64_t count);

/* Start with `file` open and the rest zero, and release with kv_export_reader_free. */
typedef struct {
    FILE *file;
    char *line;
    int64_t line_number;
    int64_t count; /* since the header */
    bool begun, inside;
} kv_export_reader;
void kv_export_reader_free(kv_export_reader *reader);

/* Reads up to the next record, and gives where its line starts, or -1 at the end. Only then is
 * the file known to be whole. Several exports may follow each other. */
bool kv_export_next(kv_export_reader *reader, kv_export_entry *entry, off_t *offset,
                    kv_error *error);

/* Reads again at an offset that kv_export_next gave. */
bool kv_export_reread(kv_export_reader *reader, off_t offset, kv_export_entry *entry,
                      kv_error *error);
