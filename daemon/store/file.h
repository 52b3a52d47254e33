/* The database as a file: locking it, vetting it, and bringing its tables up to date. */
#pragma once

#include "daemon/store/sql/db.h"

/* Creates the file if need be, and returns the descriptor that holds the lock, or -1. Close it only
 * after the connections, since closing any descriptor of a file drops SQLite's locks on it. */
int kv_file_lock(const char *path, kv_error *error);

/* The writer checks every page in the order of its tables, which is slow on pages not yet cached.
 */
void kv_file_prefetch(int descriptor);

/* Disconnect afterwards, even on failure. Open the writer first. */
bool kv_file_open_writer(kv_db *db, const char *path, kv_error *error);
bool kv_file_open_checkpointer(kv_db *db, const char *path, kv_error *error);
bool kv_file_open_reader(kv_db *db, const char *path, kv_error *error);
