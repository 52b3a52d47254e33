/* A backup is a database with one more table, which carries the jobs' files in pieces. */
#pragma once

#include "daemon/store/store.h"

#include <stdint.h>

typedef struct kv_backup kv_backup;

/* These block. The first copies a snapshot into an empty file. Its connection is then its own, so a
 * long backup keeps no reader from queries. Finish it even after a failure. */
kv_backup *kv_backup_start(kv_store *store, const char *path);

/* Leaves out the file of a job that the snapshot lacks. False once anything has failed. */
bool kv_backup_add_file(kv_backup *backup, const char *job, const char *name, int descriptor);
bool kv_backup_finish(kv_backup *backup, kv_error *error);

/* A file's pieces come in order, and the last one says so. */
typedef struct {
    const char *job, *name;
    const void *bytes;
    int size;
    bool is_last;
} kv_file_piece;
typedef bool kv_piece_visitor(void *context, const kv_file_piece *piece, kv_error *error);

/* At start-up: visits the files that a restored backup carries, and then drops them from it. */
bool kv_backup_unpack(kv_store *store, kv_piece_visitor *visit, void *context, kv_error *error);
