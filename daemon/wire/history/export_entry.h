/* A record from an export: a run's or a job's document, and the fields that history needs. Other
 * fields are carried as they are, so that a newer release may add some. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/wire/history/ruling.h"

/* A line's only member has its kind's name. */
typedef enum {
    KV_EXPORTED_JOB,
    KV_EXPORTED_RUN,
    KV_EXPORTED_RULING, /* the first of one for each kv_ruling_kind */
    KV_EXPORTED_END = KV_EXPORTED_RULING + KV_RULING_END
} kv_export_kind;
extern const char *const kv_export_kinds[KV_EXPORTED_END];

/* KV_EXPORTED_END if the line is no record. */
kv_export_kind kv_export_kind_of(const json_t *line);

/* The strings live as long as the entry. One that is omitted is "". */
typedef struct {
    kv_export_kind kind;
    char *document;
    const char *id, *state, *backend, *host, *target;
    kv_verdict verdict;
    int64_t created_ms;
    json_t *labels; /* an object of strings, or NULL */

    /* A job's. */
    const char *run_id, *case_hash, *op, *dtype, *backend_hash, *diagnosis, *counts_as, *cpu;
    uint64_t seed;
    double limit_used;
    int64_t kernel_ns, device_ns, median_ns;

    /* A run's. */
    const char *name, *run_key;
    int64_t shard_index, shard_count;
    bool sharded, replaced;

    /* A ruling's, which has only the id besides. */
    kv_ruling ruling;

    json_t *line;
} kv_export_entry;

/* Takes `line`, which is `text` parsed and is a record. On failure there is
 * nothing to free. */
bool kv_export_entry_read(json_t *line, const char *text, kv_export_entry *entry, kv_error *error);
void kv_export_entry_free(kv_export_entry *entry);
