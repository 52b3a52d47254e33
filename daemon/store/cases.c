/* Keeping each case's row up to date. */
#include "daemon/store/entries.h"
#include "daemon/store/observations.h"
#include "daemon/store/rows.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static kv_observations observations_in(sqlite3_stmt *statement, int column) {
    const void *blob = sqlite3_column_blob(statement, column);
    return kv_observations_load(blob, sqlite3_column_bytes(statement, column));
}

static int size_of(const kv_observations *recent) {
    return (int)(recent->count * sizeof *recent->items);
}

static void set_since(kv_db *db, int64_t seq, int64_t job_seq) {
    kv_db_run(db,
              "UPDATE cases SET since_id = j.id, since_ms = j.created_ms FROM jobs j"
              " WHERE cases.seq = ? AND j.seq = ?",
              "ll", seq, job_seq);
}

static uint32_t build_of(const char *hash) {
    return hash && *hash ? (uint32_t)XXH3_64bits(hash, strlen(hash)) | 1 : 0;
}

static int64_t add_case(kv_db *db, const kv_job_row *row, const kv_job_record *job,
                        kv_observation observation) {
    kv_observations recent = {1, {observation}};
    kv_db_run(db, "INSERT INTO cases VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?8, ?7, ?)", "tttillltb",
              job->case_hash, job->backend, job->target, (int)kv_observations_status(&recent),
              row->series.id, row->labels, row->created_ms, job->id, recent.items,
              size_of(&recent));
    return sqlite3_last_insert_rowid(db->connection);
}

/* The index's columns are apart from the rest, as only a change should touch it. */
void kv_case_close(kv_db *db) {
    kv_open_case *open = &db->pending.open_case;
    if (!open->seq)
        return;
    int status = kv_observations_status(&open->recent);
    kv_db_run(db,
              "UPDATE cases SET labels = ?, created_ms = ?, last_id = ?, recent = ? WHERE seq = ?",
              "lltbl", open->labels, open->created_ms, open->last_id, open->recent.items,
              size_of(&open->recent), open->seq);
    if (status != open->stored_status || open->series != open->stored_series)
        kv_db_run(db, "UPDATE cases SET status = ?, series = ? WHERE seq = ?", "ill", status,
                  open->series, open->seq);
    open->seq = 0;
}

/* NULL if it is a new one. */
static kv_open_case *open_case(kv_db *db, const kv_job_record *job) {
    kv_open_case *open = &db->pending.open_case;
    XXH128_hash_t name = kv_name_of((const char *[]){job->case_hash, job->backend, job->target}, 3);
    if (open->seq && XXH128_isEqual(name, open->name))
        return open;
    kv_case_close(db);
    sqlite3_stmt *stored = kv_db_query(db,
                                       "SELECT seq, recent, status, series FROM cases"
                                       " WHERE case_hash = ? AND backend = ? AND target = ?",
                                       "ttt", job->case_hash, job->backend, job->target);
    if (!kv_db_next(db, stored))
        return NULL;
    *open =
        (kv_open_case){name, sqlite3_column_int64(stored, 0), .recent = observations_in(stored, 1),
                       .stored_status = sqlite3_column_int(stored, 2),
                       .stored_series = sqlite3_column_int64(stored, 3)};
    sqlite3_reset(stored);
    return open;
}

int64_t kv_case_observe(kv_db *db, const kv_job_row *row, const kv_job_record *job) {
    kv_observation observation = {row->seq, job->seed, build_of(job->backend_hash),
                                  row->outcome == KV_ROW_FAIL};
    kv_open_case *open = open_case(db, job);
    if (!open)
        return add_case(db, row, job, observation);
    kv_observations_add(&open->recent, observation);
    open->series = row->series.id;
    open->labels = row->labels;
    open->created_ms = row->created_ms;
    snprintf(open->last_id, sizeof open->last_id, "%s", job->id);
    if (kv_observations_streak(&open->recent) == 1)
        set_since(db, open->seq, row->seq);
    return open->seq;
}

/* Where retention has taken the job that is now the last, what was known of the old one stays. The
 * case may then be like none of its jobs, so it gets an entry of its own for lists to find. */
static void restate(kv_db *db, int64_t seq, const kv_observations *recent, bool since_moves) {
    int64_t last = recent->items[recent->count - 1].job_seq;
    kv_db_run(db, "UPDATE cases SET status = ?, recent = ? WHERE seq = ?", "ibl",
              (int)kv_observations_status(recent), recent->items, size_of(recent), seq);
    kv_db_run(db,
              "UPDATE cases SET series = j.series, labels = j.labels, created_ms = j.created_ms,"
              " last_id = j.id FROM jobs j WHERE cases.seq = ? AND j.seq = ?",
              "ll", seq, last);
    if (!sqlite3_changes(db->connection))
        kv_entries_post_rows(
            db, KV_JOB_BOOK,
            kv_db_query(
                db,
                "SELECT kernel, place, labels, last_outcome(recent), 0, created_ms, 0, 0, 0, seq, 0"
                " FROM cases JOIN series ON id = series WHERE seq = ?",
                "l", seq));
    if (since_moves)
        set_since(db, seq, recent->items[recent->count - kv_observations_streak(recent)].job_seq);
}

void kv_case_forget(kv_db *db, int64_t job_seq) {
    kv_case_close(db);
    sqlite3_stmt *stored = kv_db_query(
        db,
        "SELECT c.seq, recent, since_id = j.id FROM jobs j CROSS JOIN series s ON s.id = j.series"
        " CROSS JOIN cases c USING (case_hash, backend, target) WHERE j.seq = ?",
        "l", job_seq);
    if (!kv_db_next(db, stored))
        return;
    int64_t seq = sqlite3_column_int64(stored, 0);
    kv_observations recent = observations_in(stored, 1);
    bool since_lost = sqlite3_column_int(stored, 2);
    sqlite3_reset(stored);
    bool streak_broke = recent.count && kv_observations_streak(&recent) < recent.count;
    if (!kv_observations_remove(&recent, job_seq))
        return;
    if (recent.count)
        restate(db, seq, &recent, since_lost || streak_broke);
    else
        kv_db_run(db, "DELETE FROM cases WHERE seq = ?", "l", seq);
}
