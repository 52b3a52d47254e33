#include "daemon/store/filter.h"

void kv_where_equal(sqlite3_str *sql, const char *column, const char *value_or_null) {
    if (value_or_null)
        sqlite3_str_appendf(sql, " AND %s = %Q", column, value_or_null);
}

void kv_where_kernel(sqlite3_str *sql, const kv_filter *filter) {
    kv_where_equal(sql, "s.op", filter->op);
    kv_where_equal(sql, "s.dtype", filter->dtype);
}

void kv_where_place(sqlite3_str *sql, const kv_filter *filter) {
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

void kv_page_fill(kv_db *db, sqlite3_stmt *rows, kv_page *page) {
    for (int given = 0; kv_db_next(db, rows); given++) {
        if (given == page->limit || page->full)
            return;
        page->visit(page->context, kv_column_text(rows, 0));
        page->cursor = sqlite3_column_int64(rows, 1);
    }
    page->cursor = 0;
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
