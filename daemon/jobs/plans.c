#include "daemon/jobs/plans.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT = 16, MOST_VALUES_KEPT = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kv_shared_plan *kept[KEPT];
static int oldest;

static void destroy(kv_counted *counted) {
    kv_plan_free(&((kv_shared_plan *)counted)->plan);
    free(counted);
}

static kv_shared_plan *find(const char *job) {
    kv_shared_plan *found = NULL;
    pthread_mutex_lock(&lock);
    for (int i = 0; !found && i < KEPT; i++)
        found = kept[i] && strcmp(kept[i]->job, job) == 0 ? kept[i] : NULL;
    kv_retain((kv_counted *)found);
    pthread_mutex_unlock(&lock);
    return found;
}

static void keep(kv_shared_plan *shared) {
    kv_retain(&shared->counted);
    pthread_mutex_lock(&lock);
    kv_shared_plan *replaced = kept[oldest];
    kept[oldest] = shared;
    oldest = (oldest + 1) % KEPT;
    pthread_mutex_unlock(&lock);
    kv_release((kv_counted *)replaced);
}

kv_shared_plan *kv_shared_plan_of(const char *job, const kv_spec *spec) {
    kv_shared_plan *shared = find(job);
    if (shared)
        return shared;
    shared = kv_allocate(1, sizeof *shared);
    shared->counted = (kv_counted){1, destroy};
    snprintf(shared->job, sizeof shared->job, "%s", job);
    kv_plan_build(&shared->plan, spec);
    int64_t values = 0; /* each probe has a copy of them */
    for (int k = 0; k < spec->input_count; k++)
        values += spec->inputs[k].value_count;
    if (values <= MOST_VALUES_KEPT)
        keep(shared);
    return shared;
}
