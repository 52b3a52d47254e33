/* One run's jobs, and what went wrong in them. */
#include "daemon/store/filter.h"

#include <stdlib.h>

bool kv_db_require_run(kv_db *db, const char *run_id, kv_error *error) {
    char *document = kv_db_run_document(db, run_id, error);
    bool found = document;
    free(document);
    return found;
}

bool kv_db_run_jobs(kv_db *db, const char *run_id, kv_item_visitor *visit, void *context,
                    kv_error *error) {
    sqlite3_stmt *rows =
        kv_db_query(db,
                    "SELECT document FROM job_documents WHERE seq IN"
                    " (SELECT seq FROM jobs WHERE run IN " KV_PARTS_OF("?1") ") ORDER BY seq",
                    "t", run_id);
    while (kv_db_next(db, rows))
        visit(context, kv_column_text(rows, 0));
    return kv_db_ok(db, error);
}

#define PARTS KV_PARTS_OF("?1")

/* With min() in a query, SQLite takes the bare columns from the row that has it. */
static const char failures[] =
    "SELECT json_object('op', op, 'verdict', verdict_name(outcome), 'diagnosis', diagnosis,"
    " 'count', n, 'dtypes', json(dtypes), 'job', id, 'summary', document ->> 'summary')"
    " FROM (SELECT op, outcome, diagnosis, count(*) n, json_group_array(DISTINCT dtype) dtypes,"
    "  min(x.seq) seq, x.id FROM jobs x CROSS JOIN series s ON s.id = x.series"
    "  WHERE run IN " PARTS " AND outcome IN (5, 7) AND NOT excused"
    "  GROUP BY op, outcome, diagnosis)"
    " JOIN job_documents USING (seq) ORDER BY n DESC, op, outcome, diagnosis";

bool kv_db_list_failures(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    if (!kv_db_require_run(db, filter->run_id, error))
        return false;
    sqlite3_stmt *rows = kv_db_query(db, failures, "t", filter->run_id);
    while (kv_db_next(db, rows))
        page->visit(page->context, kv_column_text(rows, 0));
    page->cursor = 0;
    return kv_db_ok(db, error);
}
