/* A random history in the store, and a copy of it to check answers against. Its leaves are small,
 * so it has every kind of view. Times are out of order, as after imports; some jobs finish late or
 * never, some shards are run again, and the oldest days have expired. */
#pragma once

#include "tests/unit/store/fixture.h"

enum { JOBS = 22000, JOBS_PER_RUN = 5, RUNS = JOBS / JOBS_PER_RUN, DAY_MS = 86400000 };

typedef struct {
    kv_job_record record;
    kv_label labels[66];
    char id[16], document[32], case_hash[16];
    bool withdrawn, stored;
} invented_job;

/* Run R has the Rth five jobs. Its document has its number as "n". */
typedef struct {
    kv_run_record record; /* with no id if those jobs are on their own */
    kv_label label;
    char id[16], key[16], document[64];
    bool replaced, stored;
} invented_run;

extern invented_job jobs[JOBS];
extern invented_run runs[RUNS];

/* For a test's .init. */
void start_history(void);

int below(int end);
kv_filter invent_filter(void);

bool is(const char *wanted_or_null, const char *value);
bool admits(unsigned set, int member);
const char *label_of(const kv_label *labels, int count, const char *key);
bool has_labels_and_time(const kv_filter *filter, const kv_label *labels, int count,
                         int64_t created_ms);
bool job_matches(const kv_filter *filter, const kv_job_record *job);
