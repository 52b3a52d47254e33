/* The files that belong to jobs: uploads, reports and kept outputs. Each job has a folder beside
 * the database, and all share one quota. A file appears whole, on disk, and never changes.
 * Any thread may call these; most of them block. */
#pragma once

#include "daemon/jobs/disk.h"

typedef struct kv_spool kv_spool;

/* Creates the folders, empties the scratch one, and adds up what is stored. */
kv_spool *kv_spool_open(const char *folder, uint64_t quota, kv_error *error);
void kv_spool_close(kv_spool *spool);
const char *kv_spool_scratch(const kv_spool *spool);
uint64_t kv_spool_used(const kv_spool *spool);

/* KV_TOO_LARGE if one file of that size could never be stored. */
bool kv_spool_could_hold(const kv_spool *spool, uint64_t bytes, kv_error *error);

/* Says whose files may go, oldest job first, when a scratch file needs the room. */
typedef bool kv_spool_filter(void *context, const char *job);
void kv_spool_allow_eviction(kv_spool *spool, kv_spool_filter *is_evictable, void *context);

/* A file being written in the scratch folder. Start with {.spool = spool}. */
typedef struct kv_scratch {
    kv_spool *spool;
    char *path; /* NULL until it is first written */
    int file;
    uint64_t size;
    bool ignores_quota; /* it counts, but isn't refused */
} kv_scratch;

/* KV_BUSY past the quota, and KV_UNAVAILABLE from the disk. */
bool kv_scratch_append(kv_scratch *scratch, const void *bytes, uint64_t size, kv_error *error);

/* Gives an empty one `size` zero bytes, to be written through a mapping. */
bool kv_scratch_allocate(kv_scratch *scratch, uint64_t size, kv_error *error);
void kv_scratch_discard(kv_scratch *scratch);

/* Names one of a job's files. */
typedef struct {
    const char *job;
    char name[32];
} kv_file_name;

/* Makes a scratch file that file, unless one is there: then `existed` is set, and it is left as it
 * is. */
bool kv_spool_publish(kv_scratch *scratch, kv_file_name name, bool *existed, kv_error *error);

void kv_spool_withdraw(kv_spool *spool, kv_file_name name);
bool kv_spool_has(const kv_spool *spool, kv_file_name name);

/* A descriptor for reading, or -1 with errno set. */
int kv_spool_read(const kv_spool *spool, kv_file_name name);

/* Opens each stored file in turn, until the visitor gives false. Files may come and go meanwhile.
 * False if one can't be read. */
typedef bool kv_file_visitor(void *context, kv_file_name name, int descriptor);
bool kv_spool_visit(kv_spool *spool, kv_file_visitor *visit, void *context, kv_error *error);

/* Removes the files of each job that the filter picks. */
void kv_spool_sweep(kv_spool *spool, kv_spool_filter *picks, void *context);
