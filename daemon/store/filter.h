/* A filter as SQL. In these statements `x` is the row asked about, and `s` its series. */
#pragma once

#include "daemon/store/query.h"
#include "daemon/store/rows.h"

/* The runs whose jobs belong to the run with that id: itself, or its shards. */
#define KV_PARTS_OF(id) "(SELECT seq FROM runs WHERE id = " id " OR merged_id = " id ")"

/* Each appends conditions that start with AND. */
void kv_where_equal(sqlite3_str *sql, const char *column, const char *value_or_null);
void kv_where_series(sqlite3_str *sql, const kv_filter *filter);
void kv_where_labels(sqlite3_str *sql, const kv_filter *filter);
void kv_where_created(sqlite3_str *sql, const kv_filter *filter);

/* The column is one of a set's bits, or of their names. */
void kv_where_number(sqlite3_str *sql, const char *column, unsigned set);
void kv_where_name(sqlite3_str *sql, const char *column, unsigned set, const char *const *names);

/* The outcomes that have one of the filter's states and one of its verdicts. */
enum { KV_FINAL_ROWS = (1 << KV_ROW_END) - (1 << KV_ROW_CANCELLED) };
enum { KV_JUDGED_ROWS = (1 << KV_ROW_END) - (1 << KV_ROW_PASS) };
unsigned kv_filter_outcomes(const kv_filter *filter);

/* Whether it has an op, dtype, backend, host or target. */
bool kv_filter_names_series(const kv_filter *filter);

/* An index that leads straight to the filter's jobs, or NULL. */
const char *kv_filter_index(const kv_filter *filter);

/* Arrivals, with both ends included. */
typedef struct {
    int64_t first, last;
} kv_span;

/* The span that holds every job created in the filter's time. */
kv_span kv_filter_span(kv_db *db, const kv_filter *filter);

/* Appends FROM and WHERE for the filter's jobs in a span: by its index, or by reading them all. */
void kv_from_jobs(sqlite3_str *sql, const kv_filter *filter, kv_span span);

/* Appends FROM and WHERE for the totals `t0`, `t1`... of each of the filter's labels, or of all
 * jobs, and then whatever `join` adds to FROM. The filter's time, case and run are left out. */
void kv_from_totals(sqlite3_str *sql, const kv_filter *filter, unsigned outcomes, const char *join);

/* Appends FROM and WHERE for the filter's final jobs in a span, found by series. The cost grows
 * with the number of series and of jobs that are read, however rare they are. */
void kv_from_series(sqlite3_str *sql, const kv_filter *filter, kv_span span);
