#include "daemon/store/transfer.h"

#include "daemon/store/rows.h"

enum { SLICE_RECORDS = 500, SLICE_BYTES = 1 << 20 };

/* Whether that was the last of the rows. */
static bool visit_slice(kv_db *db, sqlite3_stmt *rows, kv_export *export, kv_export_visitor *visit,
                        void *context) {
    for (int count = 0, bytes = 0; count < SLICE_RECORDS && bytes < SLICE_BYTES; count++) {
        if (!kv_db_next(db, rows))
            return true;
        export->after_seq = sqlite3_column_int64(rows, 0);
        visit(context, !export->runs_done, kv_column_text(rows, 1));
        bytes += sqlite3_column_bytes(rows, 1);
    }
    return false;
}

static sqlite3_stmt *next_runs(kv_db *db, const kv_export *export) {
    return kv_db_query(db,
                       "SELECT seq, document FROM runs CROSS JOIN run_documents USING (seq)"
                       " WHERE seq > ?1 AND state IN ('done', 'cancelled')"
                       " AND (run_key IS NULL OR merged_id IS NOT NULL)"
                       " AND (?2 IS NULL OR ?2 IN (id, merged_id)) ORDER BY seq",
                       "lt", export->after_seq, export->run_id);
}

/* An unfinished shard's jobs stay behind, as nothing could tell them from its retry's. */
#define EXPORTED_JOBS                                                                              \
    "SELECT j.seq, document FROM jobs j CROSS JOIN job_documents USING (seq)"                      \
    " LEFT JOIN runs r ON r.seq = j.run WHERE j.seq > ?1 AND j.seq <= ?2 AND outcome >= 3"         \
    " AND (r.run_key IS NULL OR r.state IN ('done', 'cancelled'))"

static sqlite3_stmt *next_jobs(kv_db *db, const kv_export *export) {
    if (!export->run_id)
        return kv_db_query(db, EXPORTED_JOBS " ORDER BY j.seq", "ll", export->after_seq,
                           export->last_job_seq);
    return kv_db_query(db,
                       EXPORTED_JOBS " AND j.seq IN (SELECT seq FROM jobs WHERE seq > ?1 AND run IN"
                                     " (SELECT seq FROM runs WHERE id = ?3"
                                     "  OR merged_id = ?3 AND state != 'arriving')"
                                     " AND outcome >= 3 ORDER BY seq LIMIT ?4) ORDER BY j.seq",
                       "llti", export->after_seq, export->last_job_seq, export->run_id,
                       (int)SLICE_RECORDS);
}

bool kv_db_export(kv_db *db, kv_export *export, kv_export_visitor *visit, void *context,
                  kv_error *error) {
    if (export->runs_done) {
        export->done = visit_slice(db, next_jobs(db, export), export, visit, context);
        return kv_db_ok(db, error);
    }
    if (visit_slice(db, next_runs(db, export), export, visit, context)) {
        export->runs_done = true;
        export->after_seq = 0;
        export->last_job_seq = kv_db_integer(db, "SELECT max(seq) FROM jobs", "");
    }
    return kv_db_ok(db, error);
}

/* A run expires whole, so where it is stored, a job that it lacks was never counted. */
bool kv_db_import_job(kv_db *db, const kv_job_record *job, bool *fresh, kv_error *error) {
    *fresh =
        kv_db_integer(db,
                      "SELECT NOT EXISTS (SELECT 1 FROM jobs WHERE id = ?) AND coalesce("
                      " (SELECT state IN ('arriving', 'done', 'cancelled') FROM runs WHERE id = ?),"
                      " (SELECT value < ? FROM marks WHERE name = 'expired_ms'))",
                      "ttl", job->id, job->run_id, job->created_ms);
    return *fresh ? kv_db_put_job(db, job, error) : kv_db_ok(db, error);
}
