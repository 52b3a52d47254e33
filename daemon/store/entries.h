/* Rows as the ledger's entries, and a transaction's entries on their way there. */
#pragma once

#include "daemon/store/ledger/criteria.h"

/* Starts a query whose rows are jobs as entries. A condition must follow. */
#define KV_JOB_ENTRIES                                                                             \
    "SELECT kernel, place, labels, outcome, 1, created_ms, 0, seq, run, 0, case_number(case_hash)" \
    " FROM jobs CROSS JOIN series ON series.id = series WHERE"

/* The rows have a column for each field. */
bool kv_entry_next(kv_db *db, sqlite3_stmt *rows, kv_entry *entry);

/* Jobs' entries wait on the connection, so that a whole group of writes costs the ledger one. Post
 * them before a commit. */
void kv_entries_add(kv_db *db, const kv_entry *entry);
void kv_entries_post(kv_db *db);

/* Takes a job out of the counts, given the entry that put it there. */
void kv_entries_withdraw(kv_db *db, kv_entry job);

/* Appends at once. */
void kv_entries_post_rows(kv_db *db, kv_book book, sqlite3_stmt *rows);

/* Moves what migrations have left in `backlog`. */
void kv_entries_post_backlog(kv_db *db);
