/* An import checks its whole file first, and then stores it in slices between other writes. */
#include "daemon/http/history/handlers.h"

#include "daemon/base/memory.h"
#include "daemon/jobs/labels.h"
#include "daemon/store/rulings.h"
#include "daemon/store/transfer.h"
#include "daemon/wire/history/export.h"

#include <stdlib.h>
#include <string.h>

enum { SLICE_ENTRIES = 250, SLICE_BYTES = 4 << 20 };

/* Where the lines of one kind start. */
typedef struct {
    off_t *offsets;
    int64_t count, capacity, fresh;
} lines;

typedef bool entry_writer(kv_db *db, const kv_export_entry *entry, bool *fresh, kv_error *error);

typedef struct {
    entry_writer *write;
    kv_export_entry entries[SLICE_ENTRIES];
    int count, fresh;
} slice;

static bool write_job(kv_db *db, const kv_export_entry *entry, bool *fresh, kv_error *error) {
    kv_label labels[KV_MAX_LABELS];
    kv_job_record job = {.id = entry->id,
                         .run_id = *entry->run_id ? entry->run_id : NULL,
                         .created_ms = entry->created_ms,
                         .state = entry->state,
                         .verdict = entry->verdict,
                         .case_hash = entry->case_hash,
                         .op = entry->op,
                         .dtype = entry->dtype,
                         .backend = entry->backend,
                         .host = entry->host,
                         .target = entry->target,
                         .labels = labels,
                         .label_count = kv_labels_list(entry->labels, labels),
                         .seed = entry->seed,
                         .backend_hash = entry->backend_hash,
                         .diagnosis = *entry->diagnosis ? entry->diagnosis : NULL,
                         .excused = strcmp(entry->counts_as, "xfail") == 0,
                         .surprising = strcmp(entry->counts_as, "xpass") == 0,
                         .limit_used = entry->limit_used,
                         .ns = {entry->kernel_ns, entry->device_ns, entry->median_ns},
                         .cpu = entry->cpu,
                         .document = entry->document};
    return kv_db_import_job(db, &job, fresh, error);
}

static kv_run_record run_of(const kv_export_entry *entry, kv_label labels[KV_MAX_LABELS]) {
    return (kv_run_record){.id = entry->id,
                           .created_ms = entry->created_ms,
                           .state = entry->state,
                           .verdict = entry->verdict,
                           .name = entry->name,
                           .backend = entry->backend,
                           .host = entry->host,
                           .target = entry->target,
                           .labels = labels,
                           .label_count = kv_labels_list(entry->labels, labels),
                           .run_key = entry->run_key,
                           .shard_index = (int)entry->shard_index,
                           .shard_count = (int)entry->shard_count,
                           .sharded = entry->sharded,
                           .replaced = entry->replaced,
                           .document = entry->document};
}

static bool announce_run(kv_db *db, const kv_export_entry *entry, bool *fresh, kv_error *error) {
    kv_label labels[KV_MAX_LABELS];
    kv_run_record run = run_of(entry, labels);
    *fresh = false;
    return kv_db_announce_run(db, &run, error);
}

static bool write_run(kv_db *db, const kv_export_entry *entry, bool *fresh, kv_error *error) {
    kv_label labels[KV_MAX_LABELS];
    kv_run_record run = run_of(entry, labels);
    return kv_db_import_run(db, &run, fresh, error);
}

static bool write_ruling(kv_db *db, const kv_export_entry *entry, bool *fresh, kv_error *error) {
    const kv_ruling *read = &entry->ruling;
    kv_ruling_record ruling = {.kind = (kv_ruling_kind)(entry->kind - KV_EXPORTED_RULING),
                               .id = entry->id,
                               .terms = read->terms,
                               .created_ms = read->created_ms,
                               .updated_ms = read->updated_ms,
                               .expires_ms = read->expires_ms,
                               .withdrawn = read->withdrawn};
    return kv_db_import_ruling(db, &ruling, fresh, error);
}

static bool write_slice(kv_db *db, void *context, kv_error *error) {
    slice *self = context;
    self->fresh = 0;
    for (int i = 0; i < self->count; i++) {
        bool fresh;
        if (!self->write(db, &self->entries[i], &fresh, error))
            return false;
        self->fresh += fresh;
    }
    return true;
}

static bool fill_slice(kv_export_reader *reader, const lines *all, int64_t first, slice *part,
                       kv_error *error) {
    for (size_t bytes = 0;
         first + part->count < all->count && part->count < SLICE_ENTRIES && bytes < SLICE_BYTES;) {
        kv_export_entry *entry = &part->entries[part->count];
        if (!kv_export_reread(reader, all->offsets[first + part->count], entry, error))
            return false;
        bytes += strlen(entry->document);
        part->count++;
    }
    return true;
}

static bool store_lines(kv_store *store, kv_export_reader *reader, lines *all, entry_writer *write,
                        kv_error *error) {
    bool stored = true;
    for (int64_t first = 0; stored && first < all->count;) {
        slice part = {.write = write};
        stored = fill_slice(reader, all, first, &part, error) &&
                 kv_store_write_now(store, write_slice, &part, error);
        all->fresh += part.fresh;
        first += part.count;
        for (int i = 0; i < part.count; i++)
            kv_export_entry_free(&part.entries[i]);
    }
    return stored;
}

static bool survey(kv_export_reader *reader, lines by_kind[KV_EXPORTED_END], kv_error *error) {
    kv_export_entry entry;
    for (off_t offset; kv_export_next(reader, &entry, &offset, error);) {
        if (offset < 0)
            return true;
        lines *list = &by_kind[entry.kind];
        kv_export_entry_free(&entry);
        if (list->count == list->capacity) {
            list->capacity = 2 * list->capacity + SLICE_ENTRIES;
            list->offsets = kv_reallocate(list->offsets, list->capacity, sizeof offset);
        }
        list->offsets[list->count++] = offset;
    }
    return false;
}

/* A kind of ruling is named only if the file had some. */
static void reply_with_counts(kv_exchange *exchange, const lines by_kind[KV_EXPORTED_END]) {
    static const char *const keys[KV_EXPORTED_END] = {"jobs", "runs", "waivers", "retirements",
                                                      "acceptances"};
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    for (kv_export_kind kind = 0; kind < KV_EXPORTED_END; kind++) {
        if (kind >= KV_EXPORTED_RULING && !by_kind[kind].count)
            continue;
        kv_begin_object(&out, keys[kind]);
        kv_write_integer(&out, "imported", by_kind[kind].fresh);
        kv_write_integer(&out, "skipped", by_kind[kind].count - by_kind[kind].fresh);
        kv_end_object(&out);
    }
    kv_end_object(&out);
    kv_reply_json(exchange, 200, &out);
}

/* The rulings go first, so that no failure that they cover ever shows as broken. */
static const struct {
    kv_export_kind kind;
    entry_writer *write;
} steps[] = {{KV_EXPORTED_RULING + KV_WAIVER, write_ruling},
             {KV_EXPORTED_RULING + KV_RETIREMENT, write_ruling},
             {KV_EXPORTED_RULING + KV_ACCEPTANCE, write_ruling},
             {KV_EXPORTED_RUN, announce_run},
             {KV_EXPORTED_JOB, write_job},
             {KV_EXPORTED_RUN, write_run}};

void kv_serve_import(kv_exchange *exchange) {
    kv_store *store = kv_exchange_services(exchange)->store;
    kv_export_reader reader = {.file = fopen(kv_exchange_body_path(exchange), "re")};
    lines by_kind[KV_EXPORTED_END] = {0};
    kv_error error;
    bool stored = (reader.file || kv_fail(&error, KV_UNAVAILABLE, "can't read the export: %m")) &&
                  survey(&reader, by_kind, &error);
    for (size_t i = 0; stored && i < sizeof steps / sizeof *steps; i++)
        stored = store_lines(store, &reader, &by_kind[steps[i].kind], steps[i].write, &error);
    if (reader.file)
        fclose(reader.file);
    kv_export_reader_free(&reader);
    for (kv_export_kind kind = 0; kind < KV_EXPORTED_END; kind++)
        free(by_kind[kind].offsets);
    if (stored)
        reply_with_counts(exchange, by_kind);
    else
        kv_reply_error(exchange, &error);
}
