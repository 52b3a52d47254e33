#include "daemon/store/rows.h"

#include "daemon/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A job's states come first, in the order of their outcomes. */
const char *const kv_state_names[KV_STATE_END] = {
    "queued", "running", "awaiting_upload", "cancelled", "done", "open", "incomplete"};

int kv_row_outcome(const char *state, kv_verdict verdict) {
    for (int outcome = 0; outcome < KV_ROW_PASS; outcome++)
        if (strcmp(state, kv_state_names[outcome]) == 0)
            return outcome;
    return verdict == KV_NO_VERDICT ? KV_ROW_ERROR : KV_ROW_PASS + (int)verdict - KV_PASS;
}

const char *kv_row_state(int outcome) {
    return kv_state_names[outcome < KV_ROW_PASS ? outcome : KV_DONE];
}

kv_verdict kv_row_verdict(int outcome) {
    return outcome < KV_ROW_PASS ? KV_NO_VERDICT : (kv_verdict)(KV_PASS + outcome - KV_ROW_PASS);
}

kv_fingerprint kv_fingerprint_of(const char *const *strings, int count) {
    XXH128_hash_t hash = {0};
    for (int i = 0; i < count; i++) {
        uint64_t earlier = hash.low64;
        hash = XXH3_128bits_withSeed(strings[i], strlen(strings[i]), hash.high64);
        hash.low64 ^= earlier;
    }
    kv_fingerprint fingerprint;
    snprintf(fingerprint.text, sizeof fingerprint.text, "%08x-%04x-8%03x-8%03x-%012" PRIx64,
             (unsigned)(hash.high64 >> 32), (unsigned)(hash.high64 >> 16) & 0xffff,
             (unsigned)hash.high64 & 0xfff, (unsigned)(hash.low64 >> 52),
             hash.low64 & 0xffffffffffff);
    return fingerprint;
}

static int64_t series_of(kv_db *db, const kv_job_record *job, const char *op, const char *dtype,
                         const char *host) {
    int64_t id = kv_db_integer(db,
                               "SELECT id FROM series WHERE op = ? AND dtype = ? AND backend = ?"
                               " AND host IS ? AND target = ?",
                               "ttttt", op, dtype, job->backend, host, job->target);
    if (id)
        return id;
    int64_t place = *op && host ? series_of(db, job, "", "", host) : 0;
    int64_t kernel = *op && host ? series_of(db, job, op, dtype, NULL) : 0;
    kv_db_run(db, "INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", "tttttll", op, dtype,
              job->backend, host, job->target, place, kernel);
    return sqlite3_last_insert_rowid(db->connection);
}

int64_t kv_row_series(kv_db *db, const kv_job_record *job) {
    return series_of(db, job, job->op, job->dtype, job->host);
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
        kv_db_run(db, "INSERT OR IGNORE INTO labels VALUES (NULL, ?, ?)", "tt", label->key,
                  label->value);
        kv_db_run(db,
                  "INSERT INTO label_members SELECT ?, key, value, id FROM labels"
                  " WHERE key = ? AND value = ?",
                  "ltt", id, label->key, label->value);
    }
    return id;
}

static void count_under_label(kv_db *db, const kv_job_row *job, int64_t label, int weight) {
    kv_db_run(db,
              "INSERT INTO totals VALUES (?1, ?2, ?3, ?4, ?5, ?5) ON CONFLICT DO UPDATE SET"
              " jobs = jobs + ?4, first_seq = min(first_seq, ?5), last_seq = max(last_seq, ?5)",
              "lilil", label, job->outcome, job->series, weight, job->seq);
}

static void count_in_day(kv_db *db, const kv_job_row *job, int64_t series, int weight) {
    kv_db_run(db,
              "INSERT INTO days VALUES (?, ?, ?, ?, ?5) ON CONFLICT DO UPDATE SET jobs = jobs + ?5",
              "lllii", series, job->created_ms / KV_DAY_MS, job->labels, job->outcome, weight);
}

static void count_from_day_on(kv_db *db, const kv_job_row *job, int64_t kernel, int weight) {
    int64_t day = job->created_ms / KV_DAY_MS;
    sqlite3_stmt *latest = kv_db_query(db,
                                       "SELECT day, jobs FROM running_totals WHERE kernel = ?"
                                       " AND outcome = ? AND day <= ? ORDER BY day DESC",
                                       "lil", kernel, job->outcome, day);
    bool any = kv_db_next(db, latest), has_day = any && sqlite3_column_int64(latest, 0) == day;
    int64_t so_far = any ? sqlite3_column_int64(latest, 1) : 0;
    sqlite3_reset(latest);
    if (!has_day)
        kv_db_run(db, "INSERT INTO running_totals VALUES (?, ?, ?, ?)", "lill", kernel,
                  job->outcome, day, so_far);
    kv_db_run(db,
              "UPDATE running_totals SET jobs = jobs + ? WHERE kernel = ? AND outcome = ?"
              " AND day >= ?",
              "ilil", weight, kernel, job->outcome, day);
}

void kv_row_count(kv_db *db, const kv_job_row *job, int weight) {
    count_under_label(db, job, 0, weight);
    if (job->labels) {
        sqlite3_stmt *labels =
            kv_db_query(db, "SELECT label FROM label_members WHERE labels = ?", "l", job->labels);
        while (kv_db_next(db, labels))
            count_under_label(db, job, sqlite3_column_int64(labels, 0), weight);
    }
    sqlite3_stmt *wider =
        kv_db_query(db, "SELECT place, kernel FROM series WHERE id = ?", "l", job->series);
    if (job->outcome < KV_ROW_PASS || !kv_db_next(db, wider))
        return;
    count_in_day(db, job, job->series, weight);
    count_in_day(db, job, sqlite3_column_int64(wider, 0), weight);
    count_from_day_on(db, job, sqlite3_column_int64(wider, 1), weight);
}
