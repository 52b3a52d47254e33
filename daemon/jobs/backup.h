/* Backups of the database with the jobs' files, and the way back. These block. */
#pragma once

#include "daemon/jobs/spool.h"
#include "daemon/store/store.h"

/* A descriptor of the backup, whose file is unlinked already; or -1. */
int kv_backup_make(kv_store *store, kv_spool *spool, bool with_files, kv_error *error);

/* Moves the files that the database carries, if it is a backup, into the spool. After a crash or a
 * failure it can be done again. */
bool kv_backup_restore(kv_store *store, kv_spool *spool, kv_error *error);
