/* Verdicts counted by group, from the smallest table that can answer. */
#include "daemon/store/filter.h"

#include <stdio.h>
#include <string.h>

static const char label_prefix[] = "label:";

static const char *label_key(const char *group_key) {
    size_t length = sizeof label_prefix - 1;
    return strncmp(group_key, label_prefix, length) == 0 ? group_key + length : NULL;
}

static bool groups_by(const kv_filter *filter, const char *prefix) {
    for (int i = 0; i < filter->group_key_count; i++)
        if (strncmp(filter->group_keys[i], prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

/* Where a table has a row's day, outcome and number of jobs. */
typedef struct {
    const char *day, *outcome, *jobs;
} columns;

static void select_part(sqlite3_str *sql, const kv_filter *filter, columns from) {
    sqlite3_str_appendall(sql, "SELECT ");
    for (int i = 0; i < filter->group_key_count; i++) {
        const char *key = filter->group_keys[i];
        if (label_key(key))
            sqlite3_str_appendf(
                sql, "(SELECT value FROM label_members WHERE labels = x.labels AND key = %Q)",
                label_key(key));
        else if (strcmp(key, "day") == 0)
            sqlite3_str_appendall(sql, from.day);
        else
            sqlite3_str_appendf(sql, "s.\"%w\"", key);
        sqlite3_str_appendf(sql, " k%d, ", i);
    }
    sqlite3_str_appendf(sql, "%s outcome, %s jobs", from.outcome, from.jobs);
}

static void count_jobs(kv_db *db, sqlite3_str *sql, kv_filter filter, int64_t from_ms,
                       int64_t before_ms) {
    filter.from_ms = from_ms;
    filter.before_ms = before_ms;
    select_part(sql, &filter, (columns){"x.created_ms / 86400000", "x.outcome", "1"});
    kv_from_jobs(sql, &filter, kv_filter_span(db, &filter));
}

#define JOBS_BEFORE_DAY                                                                            \
    "coalesce((SELECT jobs FROM running_totals WHERE kernel = s.id AND outcome = column1"          \
    " AND day < %lld ORDER BY day DESC), 0)"

/* The LIMIT keeps SQLite from merging the query into the sums around it, each of which would then
 * look the rows up again. */
static void count_by_difference(sqlite3_str *sql, const kv_filter *filter, int64_t first,
                                int64_t end) {
    char jobs[2 * sizeof JOBS_BEFORE_DAY + 64];
    snprintf(jobs, sizeof jobs, JOBS_BEFORE_DAY " - " JOBS_BEFORE_DAY, (long long)end,
             (long long)first);
    sqlite3_str_appendall(sql, "SELECT * FROM (");
    select_part(sql, filter, (columns){NULL, "column1", jobs});
    sqlite3_str_appendall(sql, " FROM (VALUES (4), (5), (6), (7)) CROSS JOIN series s"
                               " WHERE s.host IS NULL AND EXISTS (SELECT 1 FROM totals"
                               " WHERE label = 0 AND outcome = column1)");
    kv_where_number(sql, "column1", kv_filter_outcomes(filter));
    kv_where_series(sql, filter);
    sqlite3_str_appendall(sql, " LIMIT -1)");
}

static void count_days(sqlite3_str *sql, const kv_filter *filter, int64_t first, int64_t end) {
    bool by_op =
        filter->op || filter->dtype || groups_by(filter, "op") || groups_by(filter, "dtype");
    if (!filter->host && !filter->label_count && !groups_by(filter, "host") &&
        !groups_by(filter, "day") && !groups_by(filter, label_prefix)) {
        count_by_difference(sql, filter, first, end);
        return;
    }
    select_part(sql, filter, (columns){"x.day", "x.outcome", "x.jobs"});
    sqlite3_str_appendf(sql,
                        " FROM series s CROSS JOIN days x WHERE x.series = s.id AND s.op %s ''"
                        " AND x.day >= %lld AND x.day < %lld",
                        by_op ? "!=" : "=", (long long)first, (long long)end);
    kv_where_number(sql, "+x.outcome", kv_filter_outcomes(filter));
    kv_where_series(sql, filter);
    kv_where_labels(sql, filter);
}

/* Whole days come from their summary, and the rest of the time from the jobs themselves. */
static void count_period(kv_db *db, sqlite3_str *sql, const kv_filter *filter) {
    int64_t first = (filter->from_ms + KV_DAY_MS - 1) / KV_DAY_MS;
    int64_t end = filter->before_ms ? filter->before_ms / KV_DAY_MS : INT32_MAX;
    if (first >= end) {
        count_jobs(db, sql, *filter, filter->from_ms, filter->before_ms);
        return;
    }
    count_days(sql, filter, first, end);
    if (filter->from_ms % KV_DAY_MS) {
        sqlite3_str_appendall(sql, " UNION ALL ");
        count_jobs(db, sql, *filter, filter->from_ms, first * KV_DAY_MS);
    }
    if (filter->before_ms % KV_DAY_MS) {
        sqlite3_str_appendall(sql, " UNION ALL ");
        count_jobs(db, sql, *filter, end * KV_DAY_MS, filter->before_ms);
    }
}

/* The totals of all time know a job's labels only one by one. */
static void count_rows(kv_db *db, sqlite3_str *sql, const kv_filter *filter) {
    if (filter->case_hash || filter->run_id) {
        count_jobs(db, sql, *filter, filter->from_ms, filter->before_ms);
    } else if (filter->from_ms || filter->before_ms || filter->label_count > 1 ||
               groups_by(filter, "day") || groups_by(filter, label_prefix)) {
        count_period(db, sql, filter);
    } else {
        select_part(sql, filter, (columns){NULL, "t0.outcome", "t0.jobs"});
        kv_from_totals(sql, filter, kv_filter_outcomes(filter) & KV_JUDGED_ROWS, "");
    }
}

static void select_item(sqlite3_str *sql, const kv_filter *filter) {
    sqlite3_str_appendall(sql, "SELECT json_object(");
    for (int i = 0; i < filter->group_key_count; i++) {
        const char *key = filter->group_keys[i];
        sqlite3_str_appendf(
            sql, strcmp(key, "day") ? "%Q, k%d, " : "%Q, date(k%d * 86400, 'unixepoch'), ", key, i);
    }
    for (int outcome = KV_ROW_PASS; outcome < KV_ROW_END; outcome++)
        sqlite3_str_appendf(sql, "%Q, coalesce(sum(jobs) FILTER (WHERE outcome = %d), 0)%s",
                            kv_verdict_names[kv_row_verdict(outcome)], outcome,
                            outcome + 1 < KV_ROW_END ? ", " : ")");
}

static void list_keys(sqlite3_str *sql, const char *clause, const kv_filter *filter) {
    for (int i = 0; i < filter->group_key_count; i++)
        sqlite3_str_appendf(sql, "%s k%d", i ? "," : clause, i);
}

bool kv_db_list_counts(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    select_item(sql, filter);
    sqlite3_str_appendall(sql, " FROM (");
    count_rows(db, sql, filter);
    sqlite3_str_appendall(sql, ") WHERE +outcome >= 4");
    list_keys(sql, " GROUP BY", filter);
    if (filter->group_key_count)
        sqlite3_str_appendall(sql, " HAVING sum(jobs) > 0");
    list_keys(sql, " ORDER BY", filter);
    sqlite3_str_appendf(sql, " LIMIT %d OFFSET %lld", page->limit + 1, (long long)page->cursor);

    sqlite3_stmt *rows = kv_db_query_built(db, sql);
    int count = 0;
    while (kv_db_next(db, rows) && count++ < page->limit)
        page->visit(page->context, kv_column_text(rows, 0));
    sqlite3_finalize(rows);
    page->cursor = count > page->limit ? page->cursor + page->limit : 0;
    return kv_db_ok(db, error);
}
