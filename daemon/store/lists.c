/* Pages of jobs, runs and cases. A page is first looked for among the latest arrivals, which is
 * where a common filter fills it. The rest is found by series, which suits a rare one. */
#include "daemon/base/memory.h"
#include "daemon/store/filter.h"

#include <stdlib.h>

enum { WINDOW_PER_ITEM = 16, LEAST_WINDOW = 1000, FEW_JOBS = 2000 };

/* The rows of a page, and one more to tell whether another follows. */
typedef struct {
    int64_t *seqs;
    int count, wanted;
} picks;

static picks picks_for(const kv_page *page) {
    int wanted = page->limit + 1;
    return (picks){.seqs = kv_allocate(wanted, sizeof(int64_t)), .wanted = wanted};
}

static sqlite3_str *select_seq(void) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "SELECT x.seq");
    return sql;
}

static void newest_first(sqlite3_str *sql, const picks *found) {
    sqlite3_str_appendf(sql, " ORDER BY 1 DESC LIMIT %d", found->wanted - found->count);
}

static void pick(kv_db *db, sqlite3_str *sql, picks *found) {
    newest_first(sql, found);
    sqlite3_stmt *rows = kv_db_query_built(db, sql);
    while (kv_db_next(db, rows))
        found->seqs[found->count++] = sqlite3_column_int64(rows, 0);
    sqlite3_finalize(rows);
}

static bool deliver(kv_db *db, const char *item_sql, picks *found, kv_page *page, kv_error *error) {
    for (int i = 0; i < found->count && i < page->limit; i++) {
        sqlite3_stmt *item = kv_db_query(db, item_sql, "l", found->seqs[i]);
        if (kv_db_next(db, item))
            page->visit(page->context, kv_column_text(item, 0));
    }
    page->cursor = found->count > page->limit ? found->seqs[page->limit - 1] : 0;
    free(found->seqs);
    return kv_db_ok(db, error);
}

static kv_span before_cursor(kv_span span, const kv_page *page) {
    if (page->cursor && page->cursor <= span.last)
        span.last = page->cursor - 1;
    return span;
}

/* Splits off the latest part of a span. */
static kv_span take_window(kv_span *span, const kv_page *page) {
    kv_span window = {span->last - LEAST_WINDOW - WINDOW_PER_ITEM * page->limit, span->last};
    if (window.first < span->first)
        window.first = span->first;
    span->last = window.first - 1;
    return window;
}

/* Labels that are each common but never together would have every job read. */
static bool labels_meet(kv_db *db, const kv_filter *filter) {
    if (filter->label_count < 2)
        return true;
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql,
                        "SELECT 1 FROM label_members x"
                        " WHERE label = (SELECT id FROM labels WHERE key = %Q AND value = %Q)",
                        filter->labels[0].key, filter->labels[0].value);
    kv_where_labels(sql, filter);
    return kv_db_integer_built(db, sql);
}

static void pick_older_jobs(kv_db *db, const kv_filter *filter, kv_span span, picks *found) {
    kv_filter unfinished = *filter;
    unfinished.states = kv_filter_outcomes(filter) & ~KV_FINAL_ROWS;
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "SELECT * FROM (SELECT x.seq");
    kv_from_series(sql, filter, span);
    newest_first(sql, found);
    if (unfinished.states) {
        sqlite3_str_appendall(sql, ") UNION ALL SELECT * FROM (SELECT x.seq");
        kv_from_jobs(sql, &unfinished, span);
        newest_first(sql, found);
    }
    sqlite3_str_appendall(sql, ")");
    pick(db, sql, found);
}

bool kv_db_list_jobs(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    picks found = picks_for(page);
    kv_span span = before_cursor(kv_filter_span(db, filter), page);
    bool indexed = kv_filter_index(filter);
    sqlite3_str *sql = select_seq();
    kv_from_jobs(sql, filter, indexed ? span : take_window(&span, page));
    pick(db, sql, &found);
    if (!indexed && found.count < found.wanted && span.first <= span.last &&
        labels_meet(db, filter))
        pick_older_jobs(db, filter, span, &found);
    return deliver(db, "SELECT document FROM job_documents WHERE seq = ?", &found, page, error);
}

static void pick_cases(kv_db *db, const kv_filter *filter, const char *tables, kv_span span,
                       picks *found) {
    sqlite3_str *sql = select_seq();
    sqlite3_str_appendf(sql, " FROM %s WHERE s.id = x.series AND x.seq BETWEEN %lld AND %lld",
                        tables, (long long)span.first, (long long)span.last);
    kv_where_equal(sql, "x.case_hash", filter->case_hash);
    kv_where_number(sql, "x.status",
                    filter->statuses ? filter->statuses : (1 << KV_STATUS_END) - 1);
    if (filter->verdicts)
        kv_where_name(sql, "verdicts(x.recent) ->> '$[#-1]'", filter->verdicts, kv_verdict_names);
    if (filter->run_id)
        sqlite3_str_appendf(sql,
                            " AND (+x.case_hash, +x.backend, +x.target) IN (SELECT case_hash,"
                            " backend, target FROM jobs JOIN series ON series.id = jobs.series"
                            " WHERE run IN " KV_PARTS_OF("%Q") ")",
                            filter->run_id, filter->run_id);
    kv_where_series(sql, filter);
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
    pick(db, sql, found);
}

static const char case_item[] =
    "SELECT json_object('case', case_hash, 'op', op, 'dtype', dtype, 'backend', s.backend,"
    " 'target', s.target, 'host', host, 'status', status_name(status),"
    " 'since', json_object('job', since_id, 'at', time_text(since_ms)),"
    " 'last', json_object('job', last_id, 'at', time_text(x.created_ms),"
    "  'verdict', verdicts(recent) ->> '$[#-1]', 'summary', (SELECT document ->> 'summary'"
    "   FROM jobs JOIN job_documents USING (seq) WHERE jobs.id = last_id)),"
    " 'recent', json(verdicts(recent)))"
    " FROM cases x JOIN series s ON s.id = x.series WHERE x.seq = ?";

bool kv_db_list_cases(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    picks found = picks_for(page);
    kv_span all = {1, kv_db_integer(db, "SELECT max(seq) FROM cases", "")};
    kv_span span = before_cursor(all, page);
    if (filter->case_hash) {
        pick_cases(db, filter, "cases x CROSS JOIN series s", span, &found);
        return deliver(db, case_item, &found, page, error);
    }
    pick_cases(db, filter, "cases x NOT INDEXED CROSS JOIN series s", take_window(&span, page),
               &found);
    if (found.count < found.wanted && span.first <= span.last)
        pick_cases(db, filter,
                   kv_filter_names_series(filter)
                       ? "series s CROSS JOIN cases x INDEXED BY cases_by_status"
                       : "cases x CROSS JOIN series s",
                   span, &found);
    return deliver(db, case_item, &found, page, error);
}

static bool are_few(kv_db *db, const kv_filter *jobs) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "SELECT sum(t0.jobs)");
    kv_from_totals(sql, jobs, KV_FINAL_ROWS, "");
    return kv_db_integer_built(db, sql) <= FEW_JOBS;
}

/* Runs with a final job of the filter's op, dtype or case: from those jobs if they are few, and
 * else from each run, as one of the latest will have some. */
static void where_has_job(kv_db *db, sqlite3_str *sql, const kv_filter *filter) {
    kv_filter jobs = {.op = filter->op, .dtype = filter->dtype, .case_hash = filter->case_hash};
    if (!jobs.case_hash && !are_few(db, &jobs)) {
        sqlite3_str_appendall(sql, " AND EXISTS (SELECT 1 FROM jobs CROSS JOIN series s"
                                   " ON s.id = jobs.series WHERE run IN " KV_PARTS_OF("x.id"));
        kv_where_series(sql, &jobs);
        sqlite3_str_appendall(sql, ")");
        return;
    }
    sqlite3_str_appendall(sql, " AND x.id IN (SELECT coalesce(merged_id, id) FROM runs"
                               " WHERE seq IN (SELECT x.run");
    (jobs.case_hash ? kv_from_jobs : kv_from_series)(sql, &jobs, (kv_span){1, INT64_MAX});
    sqlite3_str_appendall(sql, "))");
}

bool kv_db_list_runs(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    picks found = picks_for(page);
    sqlite3_str *sql = select_seq();
    sqlite3_str_appendf(sql, " FROM runs x WHERE listed AND x.seq <= %lld",
                        (long long)before_cursor((kv_span){1, INT64_MAX}, page).last);
    kv_where_equal(sql, "x.id", filter->run_id);
    kv_where_equal(sql, "name", filter->name);
    kv_where_equal(sql, "run_key", filter->run_key);
    kv_where_equal(sql, "backend", filter->backend);
    kv_where_equal(sql, "target", filter->target);
    if (filter->host)
        sqlite3_str_appendf(sql,
                            " AND (host = %Q OR EXISTS (SELECT 1 FROM runs WHERE merged_id = x.id"
                            " AND host = %Q AND state != 'superseded'))",
                            filter->host, filter->host);
    if (filter->states)
        kv_where_name(sql, "state", filter->states, kv_state_names);
    if (filter->verdicts)
        kv_where_name(sql, "verdict", filter->verdicts, kv_verdict_names);
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
    if (filter->op || filter->dtype || filter->case_hash)
        where_has_job(db, sql, filter);
    pick(db, sql, &found);
    return deliver(db, "SELECT document FROM run_documents WHERE seq = ?", &found, page, error);
}
