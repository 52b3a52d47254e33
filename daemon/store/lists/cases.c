/* A page of cases. It is first looked for among the latest, where a common filter fills it. The
 * rest come from their status's index, or from the ledger's entries for their last jobs. */
#include "daemon/base/memory.h"
#include "daemon/store/ledger/tree.h"
#include "daemon/store/lists/picks.h"
#include "daemon/store/selection.h"

#include <stdlib.h>
#include <sys/param.h>

enum { WINDOW_PER_ITEM = 16, LEAST_WINDOW = 1000 };
enum { ANY_STATUS = (1 << KV_STATUS_END) - 1, UNSTEADY = 1 << KV_FLAKY | 1 << KV_INTERMITTENT };

static const char case_item[] =
    "SELECT json_object('case', case_hash, 'op', op, 'dtype', dtype, 'backend', s.backend,"
    " 'target', s.target, 'host', host, 'status', status_name(status),"
    " 'since', json_object('job', since_id, 'at', time_text(since_ms)),"
    " 'last', json_object('job', last_id, 'at', time_text(x.created_ms),"
    "  'verdict', verdict_name(last_outcome(recent)), 'summary', (SELECT document ->> 'summary'"
    "   FROM jobs JOIN job_documents USING (seq) WHERE jobs.id = last_id)),"
    " 'recent', json(verdicts(recent)))"
    " FROM cases x JOIN series s ON s.id = x.series WHERE x.seq = ?";

static sqlite3_str *select_cases(const kv_filter *filter, const char *index, unsigned statuses) {
    sqlite3_str *sql =
        kv_sql("SELECT x.seq FROM cases x %s CROSS JOIN series s WHERE s.id = x.series", index);
    if (statuses != ANY_STATUS)
        kv_where_number(sql, "x.status", statuses);
    kv_where_equal(sql, "x.case_hash", filter->case_hash);
    if (filter->verdicts)
        kv_where_number(sql, "last_outcome(x.recent)", kv_filter_outcomes(filter));
    if (filter->run_id)
        sqlite3_str_appendf(
            sql,
            " AND x.seq IN (SELECT cases.seq FROM jobs CROSS JOIN series"
            " ON series.id = jobs.series CROSS JOIN cases"
            " USING (case_hash, backend, target) WHERE run IN " KV_PARTS_OF("%Q") ")",
            filter->run_id, filter->run_id);
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
    kv_where_kernel(sql, filter);
    kv_where_place(sql, filter);
    return sql;
}

typedef struct {
    kv_db *db;
    kv_picks *picks;
    kv_criteria criteria;
    sqlite3_stmt *check; /* that a job's case still matches */
    unsigned char *checked;
} case_search;

static void offer_cases(void *context, const kv_batch *batch) {
    case_search *self = context;
    kv_column seqs = kv_block_column(batch->block, KV_AT_CASE_ROW);
    for (int i = batch->count - 1; i >= 0 && !self->db->failed; i--) {
        int64_t seq = kv_column_at(seqs, batch->indexes[i]);
        if (!kv_picks_would_take(self->picks, seq) || isset(self->checked, seq))
            continue;
        setbit(self->checked, seq);
        if (kv_db_integer_for(self->db, self->check, seq))
            kv_picks_offer(self->picks, seq);
    }
    kv_criteria_narrow(&self->criteria, KV_AT_CASE_ROW, self->picks->open, KV_BY_JOB);
}

static void pick_by_jobs(kv_db *db, const kv_filter *jobs, sqlite3_str *cases, kv_picks *picks) {
    sqlite3_str_appendall(cases, " AND x.seq = ?");
    case_search self = {db, picks, kv_filter_criteria(db, jobs), kv_db_query_built(db, cases),
                        kv_allocate(picks->open.high / NBBY + 1, 1)};
    self.criteria.shown = KV_BY_JOB;
    kv_criteria_narrow(&self.criteria, KV_AT_CASE_ROW, picks->open, KV_BY_JOB);
    kv_ledger_search(db, &self.criteria, offer_cases, &self);
    kv_criteria_free(&self.criteria);
    sqlite3_finalize(self.check);
    free(self.checked);
}

/* A passing or failing case's status is its last job's verdict. Where matching jobs outnumber the
 * cases, it is quicker to read the cases. */
static void pick_steady(kv_db *db, const kv_filter *filter, unsigned statuses, kv_picks *picks) {
    kv_filter jobs = *filter;
    jobs.verdicts = (statuses >> KV_PASSING & 1) << KV_PASS | (statuses >> KV_FAILING & 1)
                                                                  << KV_FAIL;
    jobs.verdicts &= filter->verdicts ? filter->verdicts : ~0U;
    if (!jobs.verdicts)
        return;
    sqlite3_str *cases = select_cases(filter, "NOT INDEXED", statuses);
    if (kv_filter_count(db, &jobs, (int64_t[KV_ROW_END]){0}) > 2 * picks->open.high)
        kv_picks_offer_rows(db, picks, cases);
    else
        pick_by_jobs(db, &jobs, cases, picks);
}

static void pick_among_all(kv_db *db, const kv_filter *filter, unsigned statuses, kv_picks *picks) {
    picks->open.high = MIN(picks->open.high, kv_db_integer(db, "SELECT max(seq) FROM cases", ""));
    int64_t below = picks->open.high - LEAST_WINDOW - WINDOW_PER_ITEM * picks->wanted;
    picks->open.low = MAX(1, below + 1);
    kv_picks_offer_rows(db, picks, select_cases(filter, "NOT INDEXED", statuses));
    if (picks->count == picks->wanted || below < 1)
        return;
    picks->open = (kv_range){1, below};
    if (statuses & ~UNSTEADY)
        pick_steady(db, filter, statuses & ~UNSTEADY, picks);
    if (statuses & UNSTEADY)
        kv_picks_offer_rows(
            db, picks, select_cases(filter, "INDEXED BY cases_by_status", statuses & UNSTEADY));
}

bool kv_db_list_cases(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    kv_picks picks = kv_picks_for(page);
    unsigned statuses = filter->statuses ? filter->statuses : ANY_STATUS;
    if (filter->case_hash)
        kv_picks_offer_rows(db, &picks,
                            select_cases(filter, "INDEXED BY sqlite_autoindex_cases_1", statuses));
    else if (filter->run_id)
        kv_picks_offer_rows(db, &picks, select_cases(filter, "NOT INDEXED", statuses));
    else
        pick_among_all(db, filter, statuses, &picks);
    return kv_picks_deliver(db, &picks, case_item, page, error);
}
