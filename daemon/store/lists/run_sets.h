/* The listed runs that may meet one of a filter's conditions, going by the ledger. They are found a
 * stretch at a time, from the latest back. */
#pragma once

#include "daemon/store/selection.h"

typedef struct kv_run_set kv_run_set;

/* NULL if the filter has no such condition. A set may hold runs that met it only for a while. */
typedef kv_run_set *kv_run_set_maker(kv_db *db, const kv_filter *filter);
kv_run_set_maker kv_runs_by_traits;   /* backend, host, target and labels */
kv_run_set_maker kv_runs_by_period;   /* since and until */
kv_run_set_maker kv_runs_by_contents; /* op, dtype and case */
void kv_run_set_free(kv_run_set *set_or_null);

/* Its highest seq up to that one, or 0. No call may ask for more than the one before. */
int64_t kv_run_set_latest(kv_run_set *set, int64_t at_most);

/* Whether the run just found by its contents has them outside shards that were run again. */
bool kv_run_contents_stand(const kv_run_set *contents, int64_t seq);
