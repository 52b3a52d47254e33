/* A run or a job from an export: its document, and the fields that history needs. Other fields are
 * carried as they are, so that a newer release may add some. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/wire/json.h"

/* The strings live as long as the entry. One that is omitted is "". */
typedef struct {
    bool is_run;
    char *document;
    const char *id, *state, *backend, *host, *target;
    kv_verdict verdict;
    int64_t created_ms;
    json_t *labels; /* an object of strings, or NULL */

    /* A job's. */
    const char *run_id, *case_hash, *op, *dtype, *backend_hash, *diagnosis, *counts_as;
    uint64_t seed;
    double limit_used;
    int64_t kernel_ns;

    /* A run's. */
    const char *name, *run_key;
    int64_t shard_index, shard_count;
    bool sharded, replaced;

    json_t *line;
} kv_export_entry;

/* Takes `line`, which is `text` parsed and has one member, "run" or "job". On failure there is
 * nothing to free. */
bool kv_export_entry_read(json_t *line, const char *text, kv_export_entry *entry, kv_error *error);
void kv_export_entry_free(kv_export_entry *entry);
