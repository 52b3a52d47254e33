/* Moving records between databases: export and import. */
#pragma once

#include "daemon/store/records.h"

/* Start from zeros, with `run_id` for one run alone. Runs come first, then jobs, each in order of
 * arrival. A merged run goes as its shards, from which an import makes it again. */
typedef struct {
    const char *run_id;
    bool runs_done, done;
    int64_t after_seq, last_job_seq;
} kv_export;
typedef void kv_export_visitor(void *context, bool is_run, const char *document);

/* Visits the next slice of final records. Repeat until `done`, in any number of transactions. */
bool kv_db_export(kv_db *db, kv_export *export, kv_export_visitor *visit, void *context,
                  kv_error *error);

/* An import announces its runs, brings its jobs, and then completes the runs. A run is hidden until
 * then, so one whose import was cut short never reads as whole. All records must be final. `fresh`
 * is false for one that is stored or has expired. */
bool kv_db_announce_run(kv_db *db, const kv_run_record *run, kv_error *error);
bool kv_db_import_job(kv_db *db, const kv_job_record *job, bool *fresh, kv_error *error);
bool kv_db_import_run(kv_db *db, const kv_run_record *run, bool *fresh, kv_error *error);
