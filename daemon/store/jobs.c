#include "daemon/store/records.h"

#include "daemon/store/cases.h"
#include "daemon/store/entries.h"

/* False if it is there already. */
static bool insert(kv_db *db, const kv_job_record *job, kv_job_row *row) {
    kv_db_run(
        db,
        "INSERT OR IGNORE INTO jobs (id, run, position, created_ms, outcome, case_hash, series,"
        " labels, diagnosis, excused, surprising, limit_used, kernel_ns, device_ns, median_ns)"
        " VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "tlllitlltiidlll", job->id, row->run, job->position, row->created_ms, row->outcome,
        job->case_hash, row->series.id, row->labels, job->diagnosis, job->excused, job->surprising,
        job->limit_used, job->ns[KV_KERNEL_NS], job->ns[KV_DEVICE_NS], job->ns[KV_MEDIAN_NS]);
    if (!sqlite3_changes(db->connection))
        return false;
    row->seq = sqlite3_last_insert_rowid(db->connection);
    kv_db_run(db, "INSERT INTO job_documents VALUES (?, ?)", "lt", row->seq, job->document);
    return true;
}

/* False if it is final already. */
static bool update(kv_db *db, const kv_job_record *job, kv_job_row *row) {
    sqlite3_stmt *stored = kv_db_query(
        db, "SELECT seq, run, created_ms FROM jobs WHERE id = ? AND outcome < 3", "t", job->id);
    if (!kv_db_next(db, stored))
        return false;
    row->seq = sqlite3_column_int64(stored, 0);
    row->run = sqlite3_column_int64(stored, 1);
    row->created_ms = sqlite3_column_int64(stored, 2);
    sqlite3_reset(stored);
    kv_db_run(db,
              "UPDATE jobs SET outcome = ?, series = ?, labels = ?, diagnosis = ?, excused = ?,"
              " surprising = ?, limit_used = ?, kernel_ns = ?, device_ns = ?, median_ns = ?"
              " WHERE seq = ?",
              "illtiidllll", row->outcome, row->series.id, row->labels, job->diagnosis,
              job->excused, job->surprising, job->limit_used, job->ns[KV_KERNEL_NS],
              job->ns[KV_DEVICE_NS], job->ns[KV_MEDIAN_NS], row->seq);
    kv_db_run(db, "UPDATE job_documents SET document = ? WHERE seq = ?", "tl", job->document,
              row->seq);
    return true;
}

static void summarise(kv_db *db, const kv_job_record *job, kv_job_row *row) {
    bool replaced =
        row->run && kv_db_integer(db, "SELECT replaced FROM runs WHERE seq = ?", "l", row->run);
    bool judged = row->outcome == KV_ROW_PASS || row->outcome == KV_ROW_FAIL;
    bool observed = judged && !replaced;
    row->build = judged ? kv_build_observe(db, job, row->created_ms) : 0;
    kv_entry entry = {{[KV_AT_KERNEL] = row->series.kernel,
                       [KV_AT_PLACE] = row->series.place,
                       [KV_AT_LABELS] = row->labels,
                       [KV_AT_CASE] = kv_case_number(job->case_hash),
                       [KV_AT_SEQ] = row->seq,
                       [KV_AT_RUN] = row->run,
                       [KV_AT_CASE_ROW] = observed ? kv_case_observe(db, row, job) : 0,
                       [KV_AT_CREATED] = row->created_ms,
                       [KV_AT_OUTCOME] = row->outcome,
                       [KV_AT_JOBS] = 1}};
    kv_entries_add(db, &entry);
    if (replaced)
        kv_entries_withdraw(db, entry);
}

bool kv_db_put_job(kv_db *db, const kv_job_record *job, kv_error *error) {
    kv_job_row row = {.created_ms = job->created_ms,
                      .outcome = kv_row_outcome(job->state, job->verdict)};
    row.run = job->run_id ? kv_row_run(db, job->run_id, job->created_ms) : 0;
    row.series = kv_row_series(db, job);
    row.labels = kv_row_label_set(db, job->labels, job->label_count);
    if ((insert(db, job, &row) || update(db, job, &row)) && row.outcome >= KV_ROW_CANCELLED)
        summarise(db, job, &row);
    return kv_db_ok(db, error);
}
