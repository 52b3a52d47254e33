#include "daemon/store/rows.h"

#include "daemon/base/memory.h"
#include "daemon/store/ledger/label_strips.h"
#include "daemon/store/sql/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

kv_fingerprint kv_fingerprint_of(const char *const *strings, int count) {
    XXH128_hash_t hash = kv_hash_strings(strings, count);
    kv_fingerprint fingerprint;
    snprintf(fingerprint.text, sizeof fingerprint.text, "%08x-%04x-8%03x-8%03x-%012" PRIx64,
             (unsigned)(hash.high64 >> 32), (unsigned)(hash.high64 >> 16) & 0xffff,
             (unsigned)hash.high64 & 0xfff, (unsigned)(hash.low64 >> 52),
             hash.low64 & 0xffffffffffff);
    return fingerprint;
}

static void add_series(kv_db *db, const kv_job_record *job) {
    kv_db_run(db, "INSERT OR IGNORE INTO kernels VALUES (NULL, ?, ?)", "tt", job->op, job->dtype);
    kv_db_run(db, "INSERT OR IGNORE INTO places VALUES (NULL, ?, ?, ?)", "ttt", job->backend,
              job->host, job->target);
    kv_db_run(db,
              "INSERT INTO series SELECT NULL, op, dtype, backend, host, target, p.id, k.id"
              " FROM kernels k, places p"
              " WHERE (op, dtype, backend, host, target) = (?, ?, ?, ?, ?)",
              "ttttt", job->op, job->dtype, job->backend, job->host, job->target);
}

static kv_series find_series(kv_db *db, const kv_job_record *job) {
    sqlite3_stmt *row =
        kv_db_query(db,
                    "SELECT id, kernel, place FROM series"
                    " WHERE (op, dtype, backend, host, target) = (?, ?, ?, ?, ?)",
                    "ttttt", job->op, job->dtype, job->backend, job->host, job->target);
    if (!kv_db_next(db, row))
        return (kv_series){0};
    kv_series series = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                        sqlite3_column_int64(row, 2)};
    sqlite3_reset(row);
    return series;
}

kv_series kv_row_series(kv_db *db, const kv_job_record *job) {
    kv_pending *last = &db->pending;
    const char *names[] = {job->op, job->dtype, job->backend, job->host, job->target};
    XXH128_hash_t name = kv_hash_strings(names, sizeof names / sizeof *names);
    if (!last->series.id || !XXH128_isEqual(name, last->series_hash))
        last->series = find_series(db, job);
    if (!last->series.id) {
        add_series(db, job);
        last->series = find_series(db, job);
    }
    last->series_hash = name;
    return last->series;
}

static int by_first_string(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static kv_fingerprint fingerprint_of_labels(const kv_label *labels, int count) {
    const char **pairs = kv_allocate(count, 2 * sizeof *pairs);
    for (int i = 0; i < count; i++) {
        pairs[2 * i] = labels[i].key;
        pairs[2 * i + 1] = labels[i].value;
    }
    qsort(pairs, count, 2 * sizeof *pairs, by_first_string);
    kv_fingerprint fingerprint = kv_fingerprint_of(pairs, 2 * count);
    free(pairs);
    return fingerprint;
}

int64_t kv_row_label_set(kv_db *db, const kv_label *labels, int count) {
    if (!count)
        return 0;
    kv_fingerprint name = fingerprint_of_labels(labels, count);
    int64_t id =
        kv_db_integer(db, "SELECT id FROM label_sets WHERE fingerprint = ?", "t", name.text);
    if (id)
        return id;
    kv_db_run(db, "INSERT INTO label_sets VALUES (NULL, ?)", "t", name.text);
    id = sqlite3_last_insert_rowid(db->connection);
    for (const kv_label *label = labels; label < labels + count; label++) {
        kv_db_run(db, "INSERT OR IGNORE INTO label_keys VALUES (NULL, ?)", "t", label->key);
        kv_db_run(db, "INSERT OR IGNORE INTO labels VALUES (NULL, ?, ?)", "tt", label->key,
                  label->value);
        kv_db_run(db,
                  "INSERT INTO label_members SELECT ?, key, value, id FROM labels"
                  " WHERE key = ? AND value = ?",
                  "ltt", id, label->key, label->value);
    }
    if ((id + 1) % KV_STRIP_SETS == 0)
        kv_strips_pack(db, id + 1 - KV_STRIP_SETS);
    return id;
}
