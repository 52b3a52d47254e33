#include "daemon/store/lists/run_sets.h"

#include "daemon/base/memory.h"
#include "daemon/store/ledger/tree.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_STRETCH = 1024, GROWTH = 4 };

/* Bits, by seq. */
typedef struct {
    kv_range seqs;
    unsigned char *bits;
} seq_set;

struct kv_run_set {
    kv_db *db;
    kv_criteria runs;
    seq_set found; /* in the stretch last searched */
    int64_t stretch;

    /* For contents: a run is found if one of its parts has a job that passes. */
    kv_filter job_filter;
    kv_criteria jobs;
    bool by_jobs;
    seq_set parts;
};

static void clear(seq_set *set, kv_range seqs) {
    free(set->bits);
    *set = (seq_set){seqs, kv_allocate(MAX(seqs.high - seqs.low, 0) / NBBY + 1, 1)};
}

static bool spans(const seq_set *set, int64_t seq) {
    return set->seqs.low <= seq && seq <= set->seqs.high;
}

static void add(seq_set *set, int64_t seq) {
    if (spans(set, seq))
        setbit(set->bits, seq - set->seqs.low);
}

static bool has(const seq_set *set, int64_t seq) {
    return spans(set, seq) && isset(set->bits, seq - set->seqs.low);
}

static kv_run_set *set_of(kv_db *db, const kv_filter *filter, bool shards_too) {
    kv_run_set *self = kv_allocate(1, sizeof *self);
    *self = (kv_run_set){db, kv_filter_criteria(db, filter), .found.seqs.low = INT64_MAX,
                         .stretch = FIRST_STRETCH};
    self->runs.book = KV_RUN_BOOK;
    self->runs.shown = KV_BY_JOB;
    if (self->runs.outcomes)
        self->runs.outcomes = 1 << KV_OWN_PART | shards_too << KV_SHARD_PART;
    return self;
}

kv_run_set *kv_runs_by_traits(kv_db *db, const kv_filter *filter) {
    kv_filter traits = {.backend = filter->backend,
                        .host = filter->host,
                        .target = filter->target,
                        .label_count = filter->label_count};
    memcpy(traits.labels, filter->labels, sizeof traits.labels);
    bool any = traits.backend || traits.host || traits.target || traits.label_count;
    return any ? set_of(db, &traits, traits.host) : NULL;
}

kv_run_set *kv_runs_by_period(kv_db *db, const kv_filter *filter) {
    kv_filter period = {.from_ms = filter->from_ms, .before_ms = filter->before_ms};
    return period.from_ms || period.before_ms ? set_of(db, &period, false) : NULL;
}

kv_run_set *kv_runs_by_contents(kv_db *db, const kv_filter *filter) {
    if (!filter->op && !filter->dtype && !filter->case_hash)
        return NULL;
    kv_run_set *self = set_of(db, &(kv_filter){0}, true);
    self->by_jobs = true;
    self->job_filter =
        (kv_filter){.op = filter->op, .dtype = filter->dtype, .case_hash = filter->case_hash};
    self->jobs = kv_filter_criteria(db, &self->job_filter);
    self->jobs.shown = KV_BY_JOB;
    return self;
}

void kv_run_set_free(kv_run_set *set_or_null) {
    if (!set_or_null)
        return;
    kv_criteria_free(&set_or_null->runs);
    kv_criteria_free(&set_or_null->jobs);
    free(set_or_null->found.bits);
    free(set_or_null->parts.bits);
    free(set_or_null);
}

static void span_parts(void *context, const kv_batch *batch) {
    kv_range *parts = context;
    kv_column runs = kv_block_column(batch->block, KV_AT_RUN);
    for (int i = 0; i < batch->count; i++) {
        parts->low = MIN(parts->low, kv_column_at(runs, batch->indexes[i]));
        parts->high = MAX(parts->high, kv_column_at(runs, batch->indexes[i]));
    }
}

static void add_parts(void *parts, const kv_batch *batch) {
    kv_column runs = kv_block_column(batch->block, KV_AT_RUN);
    for (int i = 0; i < batch->count; i++)
        add(parts, kv_column_at(runs, batch->indexes[i]));
}

static void find_parts(kv_run_set *self, const kv_criteria *runs) {
    kv_range parts = {INT64_MAX, 0};
    kv_ledger_search(self->db, runs, span_parts, &parts);
    clear(&self->parts, parts);
    kv_criteria jobs = self->jobs;
    kv_criteria_narrow(&jobs, KV_AT_RUN, parts, KV_BY_JOB);
    kv_ledger_search(self->db, &jobs, add_parts, &self->parts);
    sqlite3_stmt *unfinished =
        kv_db_query_built(self->db, kv_select_unfinished(&self->job_filter, "DISTINCT x.run"));
    while (kv_db_next(self->db, unfinished))
        add(&self->parts, sqlite3_column_int64(unfinished, 0));
    sqlite3_finalize(unfinished);
}

static void add_runs(void *context, const kv_batch *batch) {
    kv_run_set *self = context;
    kv_column seqs = kv_block_column(batch->block, KV_AT_SEQ);
    kv_column parts = kv_block_column(batch->block, KV_AT_RUN);
    for (int i = 0; i < batch->count; i++)
        if (!self->by_jobs || has(&self->parts, kv_column_at(parts, batch->indexes[i])))
            add(&self->found, kv_column_at(seqs, batch->indexes[i]));
}

static void search_up_to(kv_run_set *self, int64_t seq) {
    kv_criteria runs = self->runs;
    clear(&self->found, (kv_range){MAX(seq - self->stretch + 1, 1), seq});
    self->stretch *= GROWTH;
    kv_criteria_narrow(&runs, KV_AT_SEQ, self->found.seqs, KV_BY_JOB);
    if (self->by_jobs)
        find_parts(self, &runs);
    kv_ledger_search(self->db, &runs, add_runs, self);
}

int64_t kv_run_set_latest(kv_run_set *set, int64_t at_most) {
    for (int64_t seq = at_most; seq > 0; seq--) {
        if (seq < set->found.seqs.low)
            search_up_to(set, seq);
        if (has(&set->found, seq))
            return seq;
    }
    return 0;
}

bool kv_run_contents_stand(const kv_run_set *contents, int64_t seq) {
    if (has(&contents->parts, seq))
        return true;
    sqlite3_stmt *shards = kv_db_query(contents->db,
                                       "SELECT seq FROM runs WHERE NOT replaced"
                                       " AND merged_id = (SELECT id FROM runs WHERE seq = ?)",
                                       "l", seq);
    while (kv_db_next(contents->db, shards))
        if (has(&contents->parts, sqlite3_column_int64(shards, 0)))
            return true;
    return false;
}
