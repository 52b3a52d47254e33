/* Reading single records, and those that recovery resumes. */
#include "daemon/store/records.h"

#include "daemon/base/memory.h"
#include "daemon/store/codes.h"
#include "daemon/store/query.h"
#include "daemon/store/sql/db.h"

static char *document_of(kv_db *db, const char *sql, const char *kind, const char *id,
                         kv_error *error) {
    sqlite3_stmt *row = kv_db_query(db, sql, "t", id);
    if (kv_db_next(db, row))
        return kv_duplicate(kv_column_text(row, 0));
    if (kv_db_ok(db, error))
        kv_fail(error, KV_NOT_FOUND, "there is no %s with the id %s", kind, id);
    return NULL;
}

char *kv_db_job_document(kv_db *db, const char *id, kv_error *error) {
    return document_of(db, "SELECT document FROM jobs JOIN job_documents USING (seq) WHERE id = ?",
                       "job", id, error);
}

char *kv_db_run_document(kv_db *db, const char *id, kv_error *error) {
    return document_of(db, "SELECT document FROM runs JOIN run_documents USING (seq) WHERE id = ?",
                       "run", id, error);
}

bool kv_db_has_name(kv_db *db, kv_name_kind kind, const char *name, bool *has, kv_error *error) {
    static const char *const queries[] = {
        [KV_OP_NAME] = "SELECT 1 FROM kernels WHERE op = ?",
        [KV_DTYPE_NAME] = "SELECT 1 FROM kernels WHERE dtype = ?",
        [KV_BACKEND_NAME] = "SELECT 1 FROM places WHERE backend = ?",
    };
    *has = kv_db_integer(db, queries[kind], "t", name);
    return kv_db_ok(db, error);
}

/* A job's state comes as its outcome, and a run's as text. */
static bool visit_unfinished(kv_db *db, sqlite3_stmt *rows, kv_unfinished_visitor *visit,
                             void *context, kv_error *error) {
    while (kv_db_next(db, rows)) {
        bool named = sqlite3_column_type(rows, 1) == SQLITE_TEXT;
        kv_unfinished record = {.id = kv_column_text(rows, 0),
                                .state = named ? kv_column_text(rows, 1)
                                               : kv_row_state(sqlite3_column_int(rows, 1)),
                                .document = kv_column_text(rows, 2),
                                .request = kv_column_text(rows, 3),
                                .created_ms = sqlite3_column_int64(rows, 4),
                                .run_id = kv_column_text(rows, 5),
                                .position = sqlite3_column_int64(rows, 6)};
        visit(context, &record);
    }
    return kv_db_ok(db, error);
}

bool kv_db_unfinished_jobs(kv_db *db, kv_unfinished_visitor *visit, void *context,
                           kv_error *error) {
    sqlite3_stmt *rows =
        kv_db_query(db,
                    "SELECT j.id, outcome, document, NULL, j.created_ms, r.id, position FROM jobs j"
                    " CROSS JOIN job_documents USING (seq) LEFT JOIN runs r ON r.seq = j.run"
                    " WHERE outcome < 3 ORDER BY j.seq",
                    "");
    return visit_unfinished(db, rows, visit, context, error);
}

bool kv_db_unfinished_runs(kv_db *db, kv_unfinished_visitor *visit, void *context,
                           kv_error *error) {
    sqlite3_stmt *rows =
        kv_db_query(db,
                    "SELECT id, state, document, request, created_ms, NULL, 0 FROM runs"
                    " CROSS JOIN run_documents USING (seq) LEFT JOIN run_requests USING (seq)"
                    " WHERE state IN ('running', 'open') ORDER BY seq",
                    "");
    return visit_unfinished(db, rows, visit, context, error);
}

bool kv_db_run_members(kv_db *db, const char *run_id, kv_member_visitor *visit, void *context,
                       kv_error *error) {
    sqlite3_stmt *rows =
        kv_db_query(db,
                    "SELECT id, outcome, position, excused, surprising FROM jobs"
                    " WHERE run = (SELECT seq FROM runs WHERE id = ?) ORDER BY seq",
                    "t", run_id);
    while (kv_db_next(db, rows)) {
        int outcome = sqlite3_column_int(rows, 1);
        kv_run_member member = {.id = kv_column_text(rows, 0),
                                .state = kv_row_state(outcome),
                                .verdict = kv_row_verdict(outcome),
                                .position = sqlite3_column_int64(rows, 2),
                                .excused = sqlite3_column_int(rows, 3),
                                .surprising = sqlite3_column_int(rows, 4)};
        visit(context, &member);
    }
    return kv_db_ok(db, error);
}
