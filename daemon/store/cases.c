/* Keeping each case's row up to date. */
#include "daemon/store/rows.h"

#include <string.h>
#include <xxhash.h>

static kv_observations observations_in(sqlite3_stmt *statement, int column) {
    const void *blob = sqlite3_column_blob(statement, column);
    return kv_observations_load(blob, sqlite3_column_bytes(statement, column));
}

static void set_observations(kv_db *db, int64_t seq, const kv_observations *recent) {
    kv_db_run(db, "UPDATE cases SET recent = ? WHERE seq = ?", "bl", recent->items,
              (int)(recent->count * sizeof *recent->items), seq);
}

static void set_since(kv_db *db, int64_t seq, int64_t job_seq) {
    kv_db_run(db,
              "UPDATE cases SET since_id = j.id, since_ms = j.created_ms FROM jobs j"
              " WHERE cases.seq = ? AND j.seq = ?",
              "ll", seq, job_seq);
}

/* Apart from the rest, as only a change should touch the index. */
static void set_standing(kv_db *db, int64_t seq, int64_t series, const kv_observations *recent) {
    kv_db_run(db,
              "UPDATE cases SET series = ?2, status = ?3"
              " WHERE seq = ?1 AND (series, status) IS NOT (?2, ?3)",
              "lli", seq, series, (int)kv_observations_status(recent));
}

static uint32_t build_of(const char *hash) {
    return hash && *hash ? (uint32_t)XXH3_64bits(hash, strlen(hash)) | 1 : 0;
}

void kv_case_observe(kv_db *db, const kv_job_row *row, const kv_job_record *job) {
    kv_observations recent = {0};
    int64_t seq;
    sqlite3_stmt *stored = kv_db_query(
        db, "SELECT seq, recent FROM cases WHERE case_hash = ? AND backend = ? AND target = ?",
        "ttt", job->case_hash, job->backend, job->target);
    if (kv_db_next(db, stored)) {
        seq = sqlite3_column_int64(stored, 0);
        recent = observations_in(stored, 1);
        sqlite3_reset(stored);
    } else {
        kv_db_run(db, "INSERT INTO cases (case_hash, backend, target) VALUES (?, ?, ?)", "ttt",
                  job->case_hash, job->backend, job->target);
        seq = sqlite3_last_insert_rowid(db->connection);
    }
    kv_observations_add(&recent, (kv_observation){row->seq, job->seed, build_of(job->backend_hash),
                                                  row->outcome == KV_ROW_FAIL});
    set_observations(db, seq, &recent);
    set_standing(db, seq, row->series, &recent);
    kv_db_run(db, "UPDATE cases SET labels = ?, created_ms = ?, last_id = ? WHERE seq = ?", "lltl",
              row->labels, row->created_ms, job->id, seq);
    if (kv_observations_streak(&recent) == 1)
        set_since(db, seq, row->seq);
}

/* Where retention has taken the job that is now the last, what was known of the old one stays. */
static void restate(kv_db *db, int64_t seq, const kv_observations *recent, bool since_moves) {
    int64_t last = recent->items[recent->count - 1].job_seq;
    kv_db_run(db,
              "UPDATE cases SET series = j.series, labels = j.labels, created_ms = j.created_ms,"
              " last_id = j.id FROM jobs j WHERE cases.seq = ? AND j.seq = ?",
              "ll", seq, last);
    set_observations(db, seq, recent);
    set_standing(db, seq, kv_db_integer(db, "SELECT series FROM cases WHERE seq = ?", "l", seq),
                 recent);
    if (since_moves)
        set_since(db, seq, recent->items[recent->count - kv_observations_streak(recent)].job_seq);
}

void kv_case_forget(kv_db *db, int64_t job_seq) {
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
