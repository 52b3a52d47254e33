/* A page of runs. Two ways take turns, each with more effort than before, until one is done:
 * reading the runs from the latest back, which suits a common filter, and following a lead:
 * the runs of some condition that has few. */
#include "daemon/store/ledger/tree.h"
#include "daemon/store/lists/picks.h"
#include "daemon/store/lists/run_contents.h"

/* Effort is the rows that a lead may have. Reading a run is much the cheaper. */
enum { FIRST_EFFORT = 256, GROWTH = 4, READS_PER_EFFORT = 4 };

typedef struct {
    kv_db *db;
    const kv_filter *filter;
    kv_run_contents *contents; /* if it has an op, dtype or case */
    kv_picks picks;
    sqlite3_str *lead; /* the query for seqs with the fewest rows so far, or NULL */
    int64_t lead_size; /* what another must have fewer than */
} run_search;

static void drop_lead(run_search *self) {
    sqlite3_free(sqlite3_str_finish(self->lead));
    self->lead = NULL;
}

static const char *text_of(kv_db *db, sqlite3_str *sql) {
    kv_db_check(db, sqlite3_str_errcode(sql));
    return sqlite3_str_value(sql);
}

static void offer_lead(run_search *self, sqlite3_str *seqs, int64_t size) {
    if (size >= self->lead_size) {
        sqlite3_free(sqlite3_str_finish(seqs));
        return;
    }
    drop_lead(self);
    self->lead = seqs;
    self->lead_size = size;
}

static void consider(run_search *self, sqlite3_str *seqs) {
    sqlite3_str *size = kv_sql("SELECT count(*) FROM (%s LIMIT %lld)", text_of(self->db, seqs),
                               (long long)self->lead_size);
    offer_lead(self, seqs, kv_db_integer_built(self->db, size));
}

#define LISTED "SELECT seq FROM runs WHERE listed"

static void consider_equal(run_search *self, const char *column, const char *value_or_null) {
    if (value_or_null)
        consider(self, kv_sql(LISTED " AND %s = %Q", column, value_or_null));
}

static void consider_names(run_search *self, const char *column, unsigned set,
                           const char *const *names) {
    if (!set)
        return;
    sqlite3_str *sql = kv_sql(LISTED);
    kv_where_name(sql, column, set, names);
    consider(self, sql);
}

typedef struct {
    kv_sieve sieve;
    sqlite3_str *seqs;
    int64_t room;
} entry_search;

static void list_entries(void *context, const kv_batch *batch) {
    entry_search *self = context;
    kv_column seqs = kv_block_column(batch->block, KV_AT_SEQ);
    self->room -= batch->count;
    for (int i = 0; self->room > 0 && i < batch->count; i++)
        sqlite3_str_appendf(self->seqs, ",%lld", (long long)kv_column_at(seqs, batch->indexes[i]));
    if (self->room <= 0)
        self->sieve.outcomes = 0;
}

/* The ledger tests a run's place and labels together. */
static void consider_entries(run_search *self) {
    kv_filter traits = *self->filter;
    traits.op = traits.dtype = traits.case_hash = traits.run_id = NULL;
    traits.states = traits.verdicts = 0;
    traits.from_ms = traits.before_ms = 0;
    entry_search search = {kv_filter_sieve(self->db, &traits),
                           kv_sql("SELECT value FROM json_each('[0"), self->lead_size};
    search.sieve.book = KV_RUN_BOOK;
    search.sieve.shown = KV_BY_JOB;
    if (search.sieve.outcomes)
        search.sieve.outcomes = 1 << KV_OWN_PLACE | (traits.host ? 1 << KV_SHARDS_PLACE : 0);
    kv_sieve_narrow(&search.sieve, KV_AT_SEQ, self->picks.open, KV_BY_JOB);
    kv_ledger_search(self->db, &search.sieve, list_entries, &search);
    kv_sieve_free(&search.sieve);
    sqlite3_str_appendall(search.seqs, "]')");
    offer_lead(self, search.seqs, self->lead_size - search.room);
}

static void find_lead(run_search *self, int64_t effort) {
    const kv_filter *filter = self->filter;
    bool few_jobs = self->contents && self->contents->job_count < effort;
    self->lead_size = few_jobs ? self->contents->job_count : effort;
    consider_equal(self, "id", filter->run_id);
    consider_equal(self, "run_key", filter->run_key);
    consider_equal(self, "name", filter->name);
    consider_names(self, "state", filter->states, kv_state_names);
    consider_names(self, "verdict", filter->verdicts, kv_verdict_names);
    if (filter->from_ms || filter->before_ms)
        consider(self, kv_sql(LISTED " AND created_ms >= %lld AND created_ms < %lld",
                              (long long)filter->from_ms,
                              (long long)(filter->before_ms ? filter->before_ms : INT64_MAX)));
    if (filter->backend || filter->host || filter->target || filter->label_count)
        consider_entries(self);
    if (few_jobs && !self->lead)
        self->lead = kv_run_contents_select(self->contents);
}

static void where_run(sqlite3_str *sql, const kv_filter *filter) {
    kv_where_equal(sql, "x.id", filter->run_id);
    kv_where_equal(sql, "name", filter->name);
    kv_where_equal(sql, "run_key", filter->run_key);
    kv_where_equal(sql, "backend", filter->backend);
    kv_where_equal(sql, "target", filter->target);
    if (filter->states)
        kv_where_name(sql, "state", filter->states, kv_state_names);
    if (filter->verdicts)
        kv_where_name(sql, "verdict", filter->verdicts, kv_verdict_names);
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
    if (filter->host)
        sqlite3_str_appendf(
            sql,
            " AND (host = %Q OR EXISTS (SELECT 1 FROM runs INDEXED BY runs_by_merged"
            " WHERE merged_id = x.id AND host = %Q AND state IN ('done', 'cancelled')))",
            filter->host, filter->host);
}

/* Reads the lead's runs or, without one, those from `first` on. */
static void pick(run_search *self, int64_t first) {
    sqlite3_str *sql =
        self->lead ? kv_sql("SELECT seq FROM runs x NOT INDEXED WHERE listed AND seq IN (%s)",
                            text_of(self->db, self->lead))
                   : kv_sql("SELECT seq FROM runs x INDEXED BY runs_listed WHERE listed");
    where_run(sql, self->filter);
    sqlite3_str_appendf(sql, " AND seq BETWEEN %lld AND %lld ORDER BY seq DESC", (long long)first,
                        (long long)self->picks.open.high);
    sqlite3_stmt *rows = kv_db_query_built(self->db, sql);
    while (self->picks.count < self->picks.wanted && kv_db_next(self->db, rows)) {
        int64_t seq = sqlite3_column_int64(rows, 0);
        if (!self->contents || kv_run_contents_has(self->contents, seq))
            kv_picks_offer(&self->picks, seq);
    }
    sqlite3_finalize(rows);
    self->picks.open.high = first - 1;
}

bool kv_db_list_runs(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    run_search self = {.db = db, .filter = filter, .picks = kv_picks_for(page)};
    kv_run_contents contents = {0};
    self.picks.open.low = kv_db_integer(db, "SELECT coalesce(min(seq), 1) FROM runs", "");
    if (filter->op || filter->dtype || filter->case_hash) {
        contents = kv_run_contents_of(db, filter);
        self.contents = &contents;
    }
    for (int64_t effort = FIRST_EFFORT; self.picks.open.low <= self.picks.open.high;
         effort *= GROWTH) {
        find_lead(&self, effort);
        pick(&self, self.lead ? 0
                              : kv_db_integer(
                                    db, LISTED " AND seq <= ? ORDER BY seq DESC LIMIT 1 OFFSET ?",
                                    "ll", self.picks.open.high, READS_PER_EFFORT * effort));
    }
    drop_lead(&self);
    kv_run_contents_free(&contents);
    return kv_picks_deliver(db, &self.picks, "SELECT document FROM run_documents WHERE seq = ?",
                            page, error);
}
