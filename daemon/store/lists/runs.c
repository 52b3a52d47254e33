/* A page of runs. Each condition can give its latest run up to some seq, from an index or from the
 * ledger. They take turns to leap back until they agree, so the rarest one sets the cost. */
#include "daemon/store/lists/picks.h"
#include "daemon/store/lists/run_sets.h"

enum { MOST_CONDITIONS = 8 };

/* One or the other. */
typedef struct {
    sqlite3_stmt *latest;
    kv_run_set *set;
} condition;

typedef struct {
    kv_db *db;
    condition conditions[MOST_CONDITIONS];
    int count;
    sqlite3_stmt *check;  /* of what the ledger may have out of date */
    kv_run_set *contents; /* one of the conditions, or NULL */
} run_search;

static sqlite3_str *select_latest(const char *index) {
    return kv_sql("SELECT max(seq) FROM runs INDEXED BY %s WHERE listed AND seq <= ?", index);
}

static void add_query(run_search *self, sqlite3_str *sql) {
    self->conditions[self->count++].latest = kv_db_query_built(self->db, sql);
}

static void add_equal(run_search *self, const char *index, const char *column,
                      const char *value_or_null) {
    if (!value_or_null)
        return;
    sqlite3_str *sql = select_latest(index);
    kv_where_equal(sql, column, value_or_null);
    add_query(self, sql);
}

static void add_names(run_search *self, const char *index, const char *column, unsigned set,
                      const char *const *names) {
    if (!set)
        return;
    sqlite3_str *sql = select_latest(index);
    kv_where_name(sql, column, set, names);
    add_query(self, sql);
}

static void add_set(run_search *self, kv_run_set *set_or_null) {
    if (set_or_null)
        self->conditions[self->count++].set = set_or_null;
}

static void add_conditions(run_search *self, const kv_filter *filter) {
    add_equal(self, "sqlite_autoindex_runs_1", "id", filter->run_id);
    add_equal(self, "runs_by_key", "run_key", filter->run_key);
    add_equal(self, "runs_named", "name", filter->name);
    add_names(self, "runs_by_state", "state", filter->states, kv_state_names);
    add_names(self, "runs_by_verdict", "verdict", filter->verdicts, kv_verdict_names);
    if (!self->count)
        add_query(self, select_latest("runs_listed"));
    add_set(self, kv_runs_by_period(self->db, filter));
    add_set(self, kv_runs_by_traits(self->db, filter));
    self->contents = kv_runs_by_contents(self->db, filter);
    add_set(self, self->contents);
}

static sqlite3_str *select_if_matching(const kv_filter *filter) {
    sqlite3_str *sql = kv_sql("SELECT 1 FROM runs x WHERE seq = ?");
    kv_where_equal(sql, "backend", filter->backend);
    kv_where_equal(sql, "target", filter->target);
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
    if (filter->host)
        sqlite3_str_appendf(
            sql,
            " AND (host = %Q OR EXISTS (SELECT 1 FROM runs INDEXED BY runs_by_merged"
            " WHERE merged_id = x.id AND host = %Q AND NOT replaced"
            " AND state IN ('done', 'cancelled')))",
            filter->host, filter->host);
    return sql;
}

/* The seq that the conditions agree on, or 0. */
static int64_t next_candidate(run_search *self, int64_t seq) {
    for (int turn = 0, agreed = 0; seq > 0 && agreed < self->count; turn++) {
        const condition *next = &self->conditions[turn % self->count];
        int64_t latest = next->set ? kv_run_set_latest(next->set, seq)
                                   : kv_db_integer_for(self->db, next->latest, seq);
        agreed = latest == seq ? agreed + 1 : 1;
        seq = latest;
    }
    return seq;
}

bool kv_db_list_runs(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    run_search self = {db, .check = kv_db_query_built(db, select_if_matching(filter))};
    kv_picks picks = kv_picks_for(page);
    add_conditions(&self, filter);
    for (int64_t seq = picks.open.high;
         picks.count < picks.wanted && (seq = next_candidate(&self, seq)); seq--)
        if (kv_db_integer_for(db, self.check, seq) &&
            (!self.contents || kv_run_contents_stand(self.contents, seq)))
            kv_picks_offer(&picks, seq);
    for (const condition *each = self.conditions; each < self.conditions + self.count; each++) {
        sqlite3_finalize(each->latest);
        kv_run_set_free(each->set);
    }
    sqlite3_finalize(self.check);
    return kv_picks_deliver(db, &picks, "SELECT document FROM run_documents WHERE seq = ?2", page,
                            error);
}
