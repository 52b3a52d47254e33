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
        int state = outcome < KV_ROW_PASS ? outcome : KV_DONE;
        if (admits(filter->states, state) && admits(filter->verdicts, kv_row_verdict(outcome)))
            outcomes |= 1U << outcome;
    }
    return outcomes;
}

bool kv_filter_names_series(const kv_filter *filter) {
    return filter->op || filter->dtype || filter->backend || filter->host || filter->target;
}

/* Passes, the commonest by far, have no index of their own. The other outcomes' index serves alone
 * only if few of its jobs will be turned down, or it has few at all. */
const char *kv_filter_index(const kv_filter *filter) {
    unsigned outcomes = kv_filter_outcomes(filter);
    bool plain = !kv_filter_names_series(filter) && !filter->label_count;
    if (filter->run_id)
        return "jobs_by_run";
    if (filter->case_hash)
        return "jobs_by_case";
    return outcomes & (plain ? 1 << KV_ROW_PASS : KV_FINAL_ROWS) ? NULL : "jobs_by_outcome";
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

/* A list uses no column of the series, so SQLite drops that join. With the jobs as its innermost
 * loop, it then leaves each run or outcome as soon as the page is full. */
void kv_from_jobs(sqlite3_str *sql, const kv_filter *filter, kv_span span) {
    unsigned outcomes = kv_filter_outcomes(filter);
    const char *index = kv_filter_index(filter);
    sqlite3_str_appendf(sql,
                        " FROM jobs x %s%s LEFT JOIN series s ON s.id = x.series"
                        " WHERE x.seq BETWEEN %lld AND %lld",
                        index ? "INDEXED BY " : "NOT INDEXED", index ? index : "",
                        (long long)span.first, (long long)span.last);
    if (!(outcomes >> KV_ROW_PASS & 1))
        sqlite3_str_appendall(sql, " AND x.outcome != 4"); /* a partial index must see its terms */
    if (filter->run_id)
        sqlite3_str_appendf(sql, " AND x.run IS NOT NULL AND x.run IN " KV_PARTS_OF("%Q"),
                            filter->run_id, filter->run_id);
    kv_where_equal(sql, "x.case_hash", filter->case_hash);
    kv_where_number(sql, "x.outcome", outcomes ? outcomes : 1 << KV_ROW_END);
    if (kv_filter_names_series(filter)) {
        sqlite3_str_appendall(sql, " AND EXISTS (SELECT 1 FROM series s WHERE s.id = x.series");
        kv_where_series(sql, filter);
        sqlite3_str_appendall(sql, ")");
    }
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
}

static int totals_count(const kv_filter *filter) {
    return filter->label_count ? filter->label_count : 1;
}

void kv_from_totals(sqlite3_str *sql, const kv_filter *filter, unsigned outcomes,
                    const char *join) {
    sqlite3_str_appendall(sql, filter->op || filter->host ? " FROM series s CROSS JOIN totals t0"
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

/* The + keeps the partial index's term from spreading to the totals, whose key it would cut short.
 */
void kv_from_series(sqlite3_str *sql, const kv_filter *filter, kv_span span) {
    kv_from_totals(sql, filter, kv_filter_outcomes(filter) & KV_FINAL_ROWS,
                   " CROSS JOIN jobs x INDEXED BY jobs_by_series");
    sqlite3_str_appendf(sql,
                        " AND x.series = t0.series AND x.outcome = +t0.outcome AND x.outcome >= 3"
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
