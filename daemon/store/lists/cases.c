/* A page of cases. It is first looked for among the latest, where a common filter fills it. The
 * rest come from their status's index, or if they pass, from the ledger's entries for their last
 * jobs. */
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/items.h"
#include "daemon/store/ledger/tree.h"
#include "daemon/store/lists/picks.h"
#include "daemon/store/selection.h"

#include <stdlib.h>
#include <sys/param.h>

enum { WINDOW_PER_ITEM = 16, LEAST_WINDOW = 1000 };
enum { ANY_STATUS = (1 << KV_STATUS_END) - 1, PASSING = 1 << KV_PASSING };

/* Hosts and labels are those of a case's failures that count or, with none, of its last job. */
static void where_results(sqlite3_str *sql, const kv_filter *filter) {
    if (!filter->host && !filter->label_count && !filter->first_bad)
        return;
    sqlite3_str_appendall(sql, " AND iif(x.speaker IS NULL, ");
    sqlite3_str_appendall(sql, filter->first_bad ? "0" : "1");
    kv_where_equal(sql, "s.host", filter->host);
    kv_where_labels(sql, filter);
    sqlite3_str_appendall(sql,
                          ", EXISTS (SELECT 1 FROM (SELECT x.seq wanted) CROSS JOIN standings x"
                          " WHERE case_seq = wanted AND +x.status");
    kv_where_equal(sql, "(SELECT host FROM places WHERE id = x.place)", filter->host);
    kv_where_equal(sql, KV_BUILD_NAME("x.since_build"), filter->first_bad);
    kv_where_labels(sql, filter);
    sqlite3_str_appendall(sql, "))");
}

static sqlite3_str *select_cases(const kv_filter *filter, const char *index, unsigned statuses) {
    sqlite3_str *sql =
        kv_sql("SELECT x.seq FROM cases x %s CROSS JOIN series s WHERE s.id = x.series", index);
    if (statuses != ANY_STATUS)
        kv_where_number(sql, "x.status", statuses);
    sqlite3_str_appendf(sql, " AND x.retired = %d", filter->retired);
    if (filter->waived)
        sqlite3_str_appendf(sql, " AND (x.waived_until_ms > %lld) = %d", (long long)kv_now_ms(),
                            filter->waived == KV_ONLY_WAIVED);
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
    kv_where_kernel(sql, filter);
    kv_where_equal(sql, "s.backend", filter->backend);
    kv_where_equal(sql, "s.target", filter->target);
    where_results(sql, filter);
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

/* A passing case's last job passed. Where matching jobs outnumber the cases, it is quicker to read
 * the cases. */
static void pick_passing(kv_db *db, const kv_filter *filter, kv_picks *picks) {
    kv_filter jobs = *filter;
    jobs.verdicts = 1 << KV_PASS & (filter->verdicts ? filter->verdicts : ~0U);
    if (!jobs.verdicts || filter->waived == KV_ONLY_WAIVED || filter->first_bad)
        return;
    sqlite3_str *cases = select_cases(filter, "NOT INDEXED", PASSING);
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
    if (statuses & PASSING)
        pick_passing(db, filter, picks);
    if (statuses & ~PASSING)
        kv_picks_offer_rows(
            db, picks, select_cases(filter, "INDEXED BY cases_by_status", statuses & ~PASSING));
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
    return kv_picks_deliver(db, &picks, KV_CASE_ITEM("?2"), page, error);
}
