#include "daemon/store/records.h"

#include "daemon/base/clock.h"
#include "daemon/store/rows.h"

static void insert(kv_db *db, const kv_job_record *job, kv_job_row *row) {
    int64_t run = job->run_id ? kv_row_run(db, job->run_id, job->created_ms) : 0;
    kv_db_run(db,
              "INSERT INTO jobs (id, run, position, created_ms, outcome, case_hash, series, labels,"
              " diagnosis, excused, surprising, limit_used, kernel_ns)"
              " VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              "tlllitlltiidl", job->id, run, job->position, row->created_ms, row->outcome,
              job->case_hash, row->series, row->labels, job->diagnosis, job->excused,
              job->surprising, job->limit_used, job->kernel_ns);
    row->seq = sqlite3_last_insert_rowid(db->connection);
    kv_db_run(db, "INSERT INTO hours VALUES (?1, ?2, ?2) ON CONFLICT DO UPDATE SET last_seq = ?2",
              "ll", row->created_ms / KV_HOUR_MS, row->seq);
}

static void update(kv_db *db, const kv_job_record *job, const kv_job_row *row) {
    kv_db_run(db,
              "UPDATE jobs SET outcome = ?, series = ?, labels = ?, diagnosis = ?, excused = ?,"
              " surprising = ?, limit_used = ?, kernel_ns = ? WHERE seq = ?",
              "illtiidll", row->outcome, row->series, row->labels, job->diagnosis, job->excused,
              job->surprising, job->limit_used, job->kernel_ns, row->seq);
}

static void summarise(kv_db *db, const kv_job_record *job, const kv_job_row *row) {
    kv_row_count(db, row, 1);
    if (row->outcome == KV_ROW_PASS || row->outcome == KV_ROW_FAIL)
        kv_case_observe(db, row, job);
    /* A clock that runs ahead mustn't hide a later silence. */
    if (row->outcome != KV_ROW_CANCELLED)
        kv_db_run(db,
                  "INSERT INTO targets VALUES (?, min(?, ?)) ON CONFLICT DO UPDATE"
                  " SET reported_ms = max(reported_ms, excluded.reported_ms)",
                  "tll", job->target, row->created_ms, kv_now_ms());
}

bool kv_db_put_job(kv_db *db, const kv_job_record *job, kv_error *error) {
    kv_job_row row = {.created_ms = job->created_ms,
                      .outcome = kv_row_outcome(job->state, job->verdict)};
    sqlite3_stmt *stored =
        kv_db_query(db, "SELECT seq, created_ms, outcome FROM jobs WHERE id = ?", "t", job->id);
    if (kv_db_next(db, stored)) {
        if (sqlite3_column_int(stored, 2) >= KV_ROW_CANCELLED)
            return true;
        row.seq = sqlite3_column_int64(stored, 0);
        row.created_ms = sqlite3_column_int64(stored, 1);
        sqlite3_reset(stored);
    }
    row.series = kv_row_series(db, job);
    row.labels = kv_row_label_set(db, job->labels, job->label_count);
    if (row.seq)
        update(db, job, &row);
    else
        insert(db, job, &row);
    kv_db_run(db,
              "INSERT INTO job_documents VALUES (?1, ?2) ON CONFLICT DO UPDATE SET document = ?2",
              "lt", row.seq, job->document);
    if (row.outcome >= KV_ROW_CANCELLED)
        summarise(db, job, &row);
    return kv_db_ok(db, error);
}

void kv_row_delete_job(kv_db *db, int64_t seq) {
    kv_db_run(db, "DELETE FROM idempotency_keys WHERE owner = (SELECT id FROM jobs WHERE seq = ?)",
              "l", seq);
    kv_db_run(db, "DELETE FROM job_documents WHERE seq = ?", "l", seq);
    kv_db_run(db, "DELETE FROM jobs WHERE seq = ?", "l", seq);
}
