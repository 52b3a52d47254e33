#include "daemon/store/cases/times.h"

#include "daemon/store/cases/pace.h"

#include <string.h>

/* A time with so many after it is left out, which bounds the work for a push in no order. */
enum { MOST_LATER = 64 };

/* A series as it stands after one of its times. */
typedef struct {
    kv_db *db;
    int64_t id;
    kv_pace pace;
    kv_moment since; /* the first slow time */
    int count;
    int64_t ns[KV_PACE_WINDOW];
    kv_moment at[KV_PACE_WINDOW];
} walk;

#define UP_TO " AND (ran_ms, job_id) <= (?2, ?3) ORDER BY ran_ms DESC, job_id DESC"
#define BEFORE " AND (ran_ms, job_id) < (?2, ?3) ORDER BY ran_ms DESC, job_id DESC"

/* A condition: the ruling `r` is an acceptance for the case `c`, whose series is `s`. */
#define IN_SCOPE                                                                                   \
    "r.kind = 2 AND coalesce(r.case_hash = c.case_hash, 1) AND coalesce(r.op = s.op, 1)"           \
    " AND coalesce(r.dtype = s.dtype, 1) AND coalesce(r.backend = c.backend, 1)"                   \
    " AND coalesce(r.target = c.target, 1)"

static kv_moment moment_in(sqlite3_stmt *row, int column) {
    kv_moment at = {.ran_ms = sqlite3_column_int64(row, column)};
    strncpy(at.job_id, kv_column_text(row, column + 1), sizeof at.job_id - 1);
    return at;
}

static void keep_latest(walk *self, int first, int count) {
    memmove(self->ns, self->ns + first, count * sizeof *self->ns);
    memmove(self->at, self->at + first, count * sizeof *self->at);
    self->count = count;
}

static void read_window(walk *self, sqlite3_stmt *rows) {
    int first = KV_PACE_WINDOW;
    while (first > 0 && kv_db_next(self->db, rows)) {
        self->ns[--first] = sqlite3_column_int64(rows, 0);
        self->at[first] = moment_in(rows, 1);
    }
    sqlite3_reset(rows);
    keep_latest(self, first, KV_PACE_WINDOW - first);
}

static void start_before(walk *self, const kv_moment *from) {
    sqlite3_stmt *row = kv_db_query(self->db,
                                    "SELECT usual_ns, slow_ns, weight, age, since_ms, since_id"
                                    " FROM times WHERE pace = ?1" BEFORE,
                                    "llt", self->id, from->ran_ms, from->job_id);
    if (!kv_db_next(self->db, row))
        return;
    self->pace = (kv_pace){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                           sqlite3_column_int(row, 2), sqlite3_column_int(row, 3)};
    if (self->pace.slow_ns)
        self->since = moment_in(row, 4);
    sqlite3_reset(row);
    read_window(self,
                kv_db_query(self->db, "SELECT ns, ran_ms, job_id FROM times WHERE pace = ?1" BEFORE,
                            "llt", self->id, from->ran_ms, from->job_id));
}

/* An acceptance covers the slowdowns that began before it. */
static bool is_accepted_before(const walk *self, int64_t ms) {
    return kv_db_integer(
        self->db,
        "SELECT 1 FROM paces p CROSS JOIN rulings r CROSS JOIN cases c ON c.seq = case_seq"
        " CROSS JOIN series s ON s.id = p.series WHERE p.id = ?1 AND NOT withdrawn"
        " AND r.created_ms >= ?2 AND r.created_ms < ?4 AND " IN_SCOPE
        " AND (first_slow IS NULL OR first_slow = (SELECT name FROM times JOIN builds ON id = build"
        "  WHERE (pace, ran_ms, job_id) = (?1, ?2, ?3)))",
        "lltl", self->id, self->since.ran_ms, self->since.job_id, ms);
}

static void take(walk *self, int64_t ns, kv_moment at) {
    if (self->pace.slow_ns && is_accepted_before(self, at.ran_ms))
        kv_pace_accept(&self->pace);
    if (self->count == KV_PACE_WINDOW)
        keep_latest(self, 1, KV_PACE_WINDOW - 1);
    self->ns[self->count] = ns;
    self->at[self->count++] = at;
    int slow = kv_pace_advance(&self->pace, self->ns, self->count);
    if (slow)
        self->since = self->at[self->count - slow];
    else if (!self->pace.slow_ns)
        self->since = (kv_moment){0};
    kv_db_run(self->db,
              "UPDATE times SET (usual_ns, slow_ns, weight, age, since_ms, since_id)"
              " = (?, ?, ?, ?, ?, ?) WHERE (pace, ran_ms, job_id) = (?, ?, ?)",
              "lliiltllt", self->pace.usual_ns, self->pace.slow_ns, self->pace.weight,
              self->pace.age, self->since.ran_ms, self->since.job_id, self->id, at.ran_ms,
              at.job_id);
}

/* Each is sought anew, as taking one writes to the table. */
static void take_all_from(walk *self, const kv_moment *from) {
    for (kv_moment at = *from;;) {
        sqlite3_stmt *row =
            kv_db_query(self->db,
                        "SELECT ns, ran_ms, job_id FROM times WHERE pace = ?"
                        " AND (ran_ms, job_id) >= (?, ?) ORDER BY ran_ms, job_id LIMIT 2",
                        "llt", self->id, at.ran_ms, at.job_id);
        if (!kv_db_next(self->db, row))
            return;
        int64_t ns = sqlite3_column_int64(row, 0);
        kv_moment found = moment_in(row, 1);
        bool more = kv_db_next(self->db, row);
        kv_moment next = more ? moment_in(row, 1) : found;
        sqlite3_reset(row);
        take(self, ns, found);
        if (!more)
            return;
        at = next;
    }
}

static void write_slowdown(const walk *self) {
    if (!self->count)
        kv_db_run(self->db, "DELETE FROM paces WHERE id = ?", "l", self->id);
    else if (!self->pace.slow_ns || is_accepted_before(self, INT64_MAX))
        kv_db_run(self->db, "UPDATE paces SET slow_ns = 0 WHERE id = ? AND slow_ns", "l", self->id);
    else
        kv_db_run(self->db,
                  "UPDATE paces SET (since_ms, since_id, usual_ns, slow_ns, since_build) = (?2, ?3,"
                  " ?4, ?5, (SELECT build FROM times WHERE (pace, ran_ms, job_id) = (?1, ?2, ?3)))"
                  " WHERE id = ?1",
                  "lltll", self->id, self->since.ran_ms, self->since.job_id, self->pace.usual_ns,
                  self->pace.slow_ns);
}

static void work_out(kv_db *db, int64_t id, kv_moment from) {
    walk self = {.db = db, .id = id};
    int64_t open_ms = kv_db_integer(db, "SELECT open_ms FROM paces WHERE id = ?", "l", id);
    if (from.ran_ms < open_ms)
        from = (kv_moment){open_ms, ""};
    start_before(&self, &from);
    take_all_from(&self, &from);
    write_slowdown(&self);
}

void kv_times_close(kv_db *db) {
    if (db->pending.open_pace)
        work_out(db, db->pending.open_pace, db->pending.open_pace_from);
    db->pending.open_pace = 0;
}

static void open_pace(kv_db *db, int64_t id, const kv_moment *from) {
    kv_pending *pending = &db->pending;
    if (pending->open_pace != id)
        kv_times_close(db);
    if (!pending->open_pace || kv_moment_compare(from, &pending->open_pace_from) < 0)
        pending->open_pace_from = *from;
    pending->open_pace = id;
}

static int64_t find_or_add_pace(kv_db *db, int64_t case_seq, int64_t series, const char *cpu,
                                kv_clock clock) {
    int64_t id = kv_db_integer(db, "SELECT id FROM paces WHERE (case_seq, cpu, clock) = (?, ?, ?)",
                               "lti", case_seq, cpu, (int)clock);
    if (id)
        return id;
    kv_db_run(db, "INSERT INTO paces (case_seq, cpu, clock, series) VALUES (?, ?, ?, ?)", "ltil",
              case_seq, cpu, (int)clock, series);
    return sqlite3_last_insert_rowid(db->connection);
}

void kv_times_add(kv_db *db, int64_t case_seq, const kv_job_row *row, const kv_job_record *job) {
    kv_clock clock = kv_best_clock(job->ns, job->ns);
    if (job->ns[clock] <= 0)
        return;
    kv_moment at = {.ran_ms = kv_ran_ms(row->created_ms)};
    strncpy(at.job_id, job->id, sizeof at.job_id - 1);
    int64_t id = find_or_add_pace(db, case_seq, row->series.id, job->cpu ? job->cpu : "", clock);
    kv_db_run(db,
              "INSERT OR IGNORE INTO times (pace, ran_ms, job_id, ns, build, place)"
              " SELECT ?1, ?2, ?3, ?4, ?5, ?6 FROM paces WHERE id = ?1 AND open_ms <= ?2"
              " AND NOT EXISTS (SELECT 1 FROM times WHERE pace = ?1"
              "  AND (ran_ms, job_id) > (?2, ?3) LIMIT 1 OFFSET ?7 - 1)",
              "lltllli", id, at.ran_ms, at.job_id, job->ns[clock], row->build, row->series.place,
              (int)MOST_LATER);
    if (sqlite3_changes(db->connection))
        open_pace(db, id, &at);
}

static int64_t pace_with(kv_db *db, int64_t case_seq, const kv_moment *at) {
    return kv_db_integer(db,
                         "SELECT id FROM paces CROSS JOIN times ON pace = id"
                         " WHERE (case_seq, ran_ms, job_id) = (?, ?, ?)",
                         "llt", case_seq, at->ran_ms, at->job_id);
}

void kv_times_forget(kv_db *db, int64_t case_seq, const kv_moment *at) {
    int64_t id = pace_with(db, case_seq, at);
    kv_db_run(db,
              "DELETE FROM times WHERE (pace, ran_ms, job_id) = (?1, ?2, ?3)"
              " AND ?2 >= (SELECT open_ms FROM paces WHERE id = ?1)",
              "llt", id, at->ran_ms, at->job_id);
    if (id)
        open_pace(db, id, at);
}

/* What stays is a window up to the last time that is closed, and the two sides of its slowdown. */
void kv_times_trim(kv_db *db, int64_t case_seq, const kv_moment *at) {
    int64_t id = pace_with(db, case_seq, at);
    if (!id)
        return;
    kv_db_run(db, "UPDATE paces SET open_ms = max(open_ms, ? + 1) WHERE id = ?", "ll", at->ran_ms,
              id);
    kv_db_run(db,
              "WITH this AS (SELECT * FROM times WHERE (pace, ran_ms, job_id) = (?1, ?2, ?3)),"
              " sides AS (SELECT t.job_id FROM this CROSS JOIN times t USING (pace)"
              "  WHERE this.slow_ns AND (t.ran_ms, t.job_id) <= (this.since_ms, this.since_id)"
              "  ORDER BY t.ran_ms DESC, t.job_id DESC LIMIT 2)"
              " DELETE FROM times WHERE pace = ?1 AND job_id NOT IN sides AND (ran_ms, job_id)"
              " < (SELECT ran_ms, job_id FROM times WHERE pace = ?1" UP_TO " LIMIT 1 OFFSET ?4)",
              "llti", id, at->ran_ms, at->job_id, (int)KV_PACE_WINDOW);
}

void kv_times_complete(kv_db *db) {
    for (int64_t id = 0;
         (id = kv_db_integer(db,
                             "SELECT id FROM paces WHERE id > ?"
                             " AND (SELECT age IS NULL FROM times WHERE pace = id) ORDER BY id",
                             "l", id));)
        work_out(db, id, kv_earliest);
}

void kv_times_apply_acceptance(kv_db *db, int64_t ruling_seq) {
    static const char next[] =
        "SELECT p.id FROM rulings r CROSS JOIN paces p CROSS JOIN cases c ON c.seq = case_seq"
        " CROSS JOIN series s ON s.id = p.series WHERE r.seq = ? AND p.id > ? AND " IN_SCOPE
        " ORDER BY p.id";
    kv_moment from = {
        kv_db_integer(db, "SELECT created_ms FROM rulings WHERE seq = ?", "l", ruling_seq), ""};
    for (int64_t id = 0; (id = kv_db_integer(db, next, "ll", ruling_seq, id));)
        work_out(db, id, from);
}

int kv_times_up_to(kv_db *db, int64_t job_seq, kv_clock clock, int64_t *ns) {
    kv_observation job;
    int64_t case_seq = kv_observation_of_job(db, job_seq, &job);
    walk self = {.db = db, .id = case_seq ? pace_with(db, case_seq, &job.at) : 0};
    if (!kv_db_integer(db, "SELECT clock = ? FROM paces WHERE id = ?", "il", (int)clock, self.id))
        return 0;
    read_window(&self, kv_db_query(db, "SELECT ns, ran_ms, job_id FROM times WHERE pace = ?1" UP_TO,
                                   "llt", self.id, job.at.ran_ms, job.at.job_id));
    memcpy(ns, self.ns, self.count * sizeof *ns);
    return self.count;
}
