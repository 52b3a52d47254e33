/* A filter as SQL, where `x` is the row asked about and `s` has its kernel's and place's names. */
#pragma once

#include "daemon/store/codes.h"
#include "daemon/store/query.h"
#include "daemon/store/sql/db.h"

/* The runs whose jobs belong to the run with that id: itself, or its shards that stand. */
#define KV_PARTS_OF(id)                                                                            \
    "(SELECT seq FROM runs WHERE id = " id " OR merged_id = " id " AND NOT replaced)"

/* Each appends conditions that start with AND. */
void kv_where_equal(sqlite3_str *sql, const char *column, const char *value_or_null);
void kv_where_kernel(sqlite3_str *sql, const kv_filter *filter);
void kv_where_place(sqlite3_str *sql, const kv_filter *filter);
void kv_where_labels(sqlite3_str *sql, const kv_filter *filter);
void kv_where_created(sqlite3_str *sql, const kv_filter *filter);

/* The column is one of a set's bits, or of their names. */
void kv_where_number(sqlite3_str *sql, const char *column, unsigned set);
void kv_where_name(sqlite3_str *sql, const char *column, unsigned set, const char *const *names);

/* Visits the first column of the rows until the page is full. The second is where the next page
 * would start. */
void kv_page_fill(kv_db *db, sqlite3_stmt *rows, kv_page *page);

/* The outcomes that have one of the filter's states and one of its verdicts. */
unsigned kv_filter_outcomes(const kv_filter *filter);
