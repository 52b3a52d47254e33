/* A page of jobs. */
#include "daemon/store/ledger/tree.h"
#include "daemon/store/lists/picks.h"
#include "daemon/store/selection.h"

typedef struct {
    kv_db *db;
    kv_criteria criteria;
    kv_picks picks;
    kv_range deleted; /* the latest gap met among the stored jobs */
    bool of_one_run;
} job_search;

/* The ledger outlives its jobs. */
static bool is_stored(job_search *self, int64_t seq) {
    if (self->deleted.low <= seq && seq <= self->deleted.high)
        return false;
    int64_t stored = kv_db_integer(self->db, "SELECT max(seq) FROM jobs WHERE seq <= ?", "l", seq);
    if (stored != seq)
        self->deleted = (kv_range){stored + 1, seq};
    return stored == seq;
}

/* A replaced attempt's jobs are listed only under its own id. */
static bool is_hidden(job_search *self, int64_t run) {
    return run && !self->of_one_run &&
           kv_db_integer(self->db, "SELECT replaced FROM runs WHERE seq = ?", "l", run);
}

static void offer_jobs(void *context, const kv_batch *batch) {
    job_search *self = context;
    kv_column seqs = kv_block_column(batch->block, KV_AT_SEQ);
    kv_column runs = kv_block_column(batch->block, KV_AT_RUN);
    for (int i = batch->count - 1; i >= 0; i--) {
        int64_t seq = kv_column_at(seqs, batch->indexes[i]);
        if (kv_picks_would_take(&self->picks, seq) && is_stored(self, seq) &&
            !is_hidden(self, kv_column_at(runs, batch->indexes[i])))
            kv_picks_offer(&self->picks, seq);
    }
    kv_criteria_narrow(&self->criteria, KV_AT_SEQ, self->picks.open, KV_BY_JOB);
}

bool kv_db_list_jobs(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    job_search self = {db, kv_filter_criteria(db, filter), kv_picks_for(page),
                       .of_one_run = filter->run_id != NULL};
    kv_range stored = {kv_db_integer(db, "SELECT min(seq) FROM jobs", ""), self.picks.open.high};
    self.criteria.shown = KV_BY_JOB;
    kv_criteria_narrow(&self.criteria, KV_AT_SEQ, stored, KV_BY_JOB);
    kv_ledger_search(db, &self.criteria, offer_jobs, &self);
    kv_criteria_free(&self.criteria);
    if (kv_filter_outcomes(filter) & ~KV_FINAL_ROWS)
        kv_picks_offer_rows(db, &self.picks, kv_select_unfinished(filter, "x.seq"));
    return kv_picks_deliver(db, &self.picks, "SELECT document FROM job_documents WHERE seq = ?2",
                            page, error);
}
