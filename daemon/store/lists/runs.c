/* A page of runs. Two ways take turns, each with more effort than before, until one is done:
 * reading the runs from the latest back, which suits a common filter, and following the index of
 * whichever condition has few. */
#include "daemon/store/lists/picks.h"
#include "daemon/store/lists/run_contents.h"

/* Effort is the rows that a lead may have. Reading a run is much the cheaper. */
enum { FIRST_EFFORT = 128, GROWTH = 4, READS_PER_EFFORT = 8 };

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

static void consider(run_search *self, sqlite3_str *seqs) {
    sqlite3_str *sql = kv_sql("SELECT count(*) FROM (%s LIMIT %lld)", text_of(self->db, seqs),
                              (long long)self->lead_size);
    int64_t size = kv_db_integer_built(self->db, sql);
    if (size >= self->lead_size) {
        sqlite3_free(sqlite3_str_finish(seqs));
        return;
    }
    drop_lead(self);
    self->lead = seqs;
    self->lead_size = size;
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

static void consider_host(run_search *self) {
    sqlite3_str *sql = kv_sql(KV_LISTED_FOR_PARTS " part.host = %Q", self->filter->host);
    kv_where_equal(sql, "part.target", self->filter->target);
    kv_where_equal(sql, "part.backend", self->filter->backend);
    consider(self, sql);
}

static void find_lead(run_search *self, int64_t effort) {
    const kv_filter *filter = self->filter;
    bool few_jobs = self->contents && self->contents->job_count < effort;
    self->lead_size = few_jobs ? self->contents->job_count : effort;
    consider_equal(self, "id", filter->run_id);
    consider_equal(self, "run_key", filter->run_key);
    for (int i = 0; i < filter->label_count; i++)
        consider(
            self,
            kv_sql("SELECT seq FROM labels l CROSS JOIN label_members m ON label = l.id"
                   " CROSS JOIN runs USING (labels) WHERE listed AND l.key = %Q AND l.value = %Q",
                   filter->labels[i].key, filter->labels[i].value));
    if (filter->from_ms || filter->before_ms)
        consider(self, kv_sql(LISTED " AND created_ms >= %lld AND created_ms < %lld",
                              (long long)filter->from_ms,
                              (long long)(filter->before_ms ? filter->before_ms : INT64_MAX)));
    consider_names(self, "state", filter->states, kv_state_names);
    consider_names(self, "verdict", filter->verdicts, kv_verdict_names);
    consider_equal(self, "name", filter->name);
    consider_equal(self, "backend", filter->backend);
    consider_equal(self, "target", filter->target);
    if (filter->host)
        consider_host(self);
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
            " WHERE merged_id = x.id AND host = %Q AND state != 'superseded'))",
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
