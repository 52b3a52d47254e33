#include "daemon/store/filter.h"

void kv_where_equal(sqlite3_str *sql, const char *column, const char *value_or_null) {
    if (value_or_null)
        sqlite3_str_appendf(sql, " AND %s = %Q", column, value_or_null);
}

void kv_where_series(sqlite3_str *sql, const kv_filter *filter) {
    kv_where_equal(sql, "s.op", filter->op);
    kv_where_equal(sql, "s.dtype", filter->dtype);
    kv_where_equal(sql, "s.backend", filter->backend);
    kv_where_equal(sql, "s.host", filter->host);
    kv_where_equal(sql, "s.target", filter->target);
}

void kv_where_labels(sqlite3_str *sql, const kv_filter *filter) {
    for (int i = 0; i < filter->label_count; i++)
        sqlite3_str_appendf(sql,
                            " AND EXISTS (SELECT 1 FROM label_members"
                            " WHERE labels = x.labels AND key = %Q AND value = %Q)",
                            filter->labels[i].key, filter->labels[i].value);
}

void kv_where_created(sqlite3_str *sql, const kv_filter *filter) {
    if (filter->from_ms)
        sqlite3_str_appendf(sql, " AND +x.created_ms >= %lld", (long long)filter->from_ms);
    if (filter->before_ms)
        sqlite3_str_appendf(sql, " AND +x.created_ms < %lld", (long long)filter->before_ms);
}

void kv_where_name(sqlite3_str *sql, const char *column, unsigned set, const char *const *names) {
    sqlite3_str_appendf(sql, " AND %s IN (", column);
    for (; set; set &= set - 1) {
        if (names)
            sqlite3_str_appendf(sql, "%Q", names[__builtin_ctz(set)]);
        else
            sqlite3_str_appendf(sql, "%d", __builtin_ctz(set));
        sqlite3_str_appendall(sql, set & (set - 1) ? ", " : "");
    }
    sqlite3_str_appendall(sql, ")");
}

void kv_where_number(sqlite3_str *sql, const char *column, unsigned set) {
    kv_where_name(sql, column, set, NULL);
}

static bool admits(unsigned set, int member) {
    return !set || set >> member & 1;
}

unsigned kv_filter_outcomes(const kv_filter *filter) {
    unsigned outcomes = 0;
    for (int outcome = 0; outcome < KV_ROW_END; outcome++) {
        int state = outcome < KV_ROW_PASS ? outcome : KV_ROW_PASS;
        if (admits(filter->states, state) && admits(filter->verdicts, kv_row_verdict(outcome)))
            outcomes |= 1U << outcome;
    }
    return outcomes;
}

bool kv_filter_has_few_series(const kv_filter *filter) {
    return filter->op || filter->dtype || filter->backend || filter->host || filter->target;
}

kv_span kv_filter_span(kv_db *db, const kv_filter *filter) {
    sqlite3_stmt *ends =
        filter->from_ms || filter->before_ms
            ? kv_db_query(
                  db, "SELECT min(first_seq), max(last_seq) FROM hours WHERE hour BETWEEN ? AND ?",
                  "ll", filter->from_ms / KV_HOUR_MS,
                  filter->before_ms ? (filter->before_ms - 1) / KV_HOUR_MS : INT64_MAX)
            : kv_db_query(db, "SELECT (SELECT min(seq) FROM jobs), (SELECT max(seq) FROM jobs)",
                          "");
    if (!kv_db_next(db, ends))
        return (kv_span){0};
    return (kv_span){sqlite3_column_int64(ends, 0), sqlite3_column_int64(ends, 1)};
}

void kv_from_jobs(sqlite3_str *sql, const kv_filter *filter, kv_span span) {
    unsigned outcomes = kv_filter_outcomes(filter);
    bool unfinished = !filter->run_id && !filter->case_hash && !(outcomes & KV_FINAL_ROWS);
    sqlite3_str_appendf(sql,
                        " FROM jobs x %s CROSS JOIN series s ON s.id = x.series"
                        " WHERE x.seq BETWEEN %lld AND %lld%s",
                        filter->run_id      ? "INDEXED BY jobs_by_run"
                        : filter->case_hash ? "INDEXED BY jobs_by_case"
                        : unfinished        ? "INDEXED BY jobs_unfinished"
                                            : "NOT INDEXED",
                        (long long)span.first, (long long)span.last,
                        unfinished ? " AND x.outcome < 3" : "");
    if (filter->run_id)
        sqlite3_str_appendf(sql, " AND x.run IS NOT NULL AND x.run IN " KV_PARTS_OF("%Q"),
                            filter->run_id, filter->run_id);
    kv_where_equal(sql, "x.case_hash", filter->case_hash);
    sqlite3_str_appendf(sql, " AND %u >> x.outcome & 1", outcomes);
    kv_where_series(sql, filter);
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
}

static int totals_count(const kv_filter *filter) {
    return filter->label_count ? filter->label_count : 1;
}

void kv_from_totals(sqlite3_str *sql, const kv_filter *filter, unsigned outcomes,
                    const char *join) {
    sqlite3_str_appendall(sql, kv_filter_has_few_series(filter)
                                   ? " FROM series s CROSS JOIN totals t0"
                                   : " FROM totals t0 CROSS JOIN series s");
    for (int i = 1; i < totals_count(filter); i++)
        sqlite3_str_appendf(sql, " CROSS JOIN totals t%d USING (outcome, series)", i);
    sqlite3_str_appendf(sql, "%s WHERE s.id = t0.series", join);
    if (!filter->label_count)
        sqlite3_str_appendall(sql, " AND t0.label = 0");
    for (int i = 0; i < filter->label_count; i++)
        sqlite3_str_appendf(
            sql, " AND t%d.label = (SELECT id FROM labels WHERE key = %Q AND value = %Q)", i,
            filter->labels[i].key, filter->labels[i].value);
    kv_where_number(sql, "t0.outcome", outcomes);
    kv_where_series(sql, filter);
}

void kv_from_series(sqlite3_str *sql, const kv_filter *filter, kv_span span) {
    kv_from_totals(sql, filter, kv_filter_outcomes(filter) & KV_FINAL_ROWS,
                   " CROSS JOIN jobs x INDEXED BY jobs_by_series");
    sqlite3_str_appendf(sql,
                        " AND x.series = t0.series AND x.outcome = t0.outcome AND x.outcome >= 3"
                        " AND x.seq BETWEEN max(%lld",
                        (long long)span.first);
    for (int i = 0; i < totals_count(filter); i++)
        sqlite3_str_appendf(sql, ", t%d.first_seq", i);
    sqlite3_str_appendf(sql, ") AND min(%lld", (long long)span.last);
    for (int i = 0; i < totals_count(filter); i++)
        sqlite3_str_appendf(sql, ", t%d.last_seq", i);
    sqlite3_str_appendall(sql, ")");
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
}
