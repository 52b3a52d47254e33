/* A case's row is worked out from its observations, in the order that they ran. So it doesn't
 * depend on the order of their arrival, and a job can be taken out again. */
#include "daemon/base/clock.h"
#include "daemon/store/entries.h"
#include "daemon/store/observations.h"
#include "daemon/store/rows.h"

#include <stdio.h>

/* Where an observation lies among its case's. */
typedef struct {
    int64_t ran_ms;
    char job_id[KV_UUID_SIZE];
} moment;

static const moment earliest = {INT64_MIN, ""}, latest = {INT64_MAX, ""};

/* A row of `observations`, from a query that starts with OBSERVATIONS. */
typedef struct {
    moment at;
    kv_observation result;
    int64_t created_ms, series, labels;
} observed;

#define OBSERVATIONS                                                                               \
    "SELECT ran_ms, job_id, seed, build, failed, created_ms, series, labels FROM observations"     \
    " WHERE case_seq = ?1"

static bool next_observed(kv_db *db, sqlite3_stmt *rows, observed *each) {
    if (!kv_db_next(db, rows))
        return false;
    *each = (observed){.at.ran_ms = sqlite3_column_int64(rows, 0),
                       .result = {sqlite3_column_int64(rows, 2), sqlite3_column_int64(rows, 3),
                                  sqlite3_column_int(rows, 4)},
                       .created_ms = sqlite3_column_int64(rows, 5),
                       .series = sqlite3_column_int64(rows, 6),
                       .labels = sqlite3_column_int64(rows, 7)};
    snprintf(each->at.job_id, sizeof each->at.job_id, "%s", kv_column_text(rows, 1));
    return true;
}

static bool first_observed(kv_db *db, sqlite3_stmt *rows, observed *first) {
    bool found = next_observed(db, rows, first);
    sqlite3_reset(rows);
    return found;
}

#define UP_TO_END " AND (ran_ms, job_id) <= (?2, ?3)"

/* Gives how many there are up to `end`, with the latest first. */
static int read_recent(kv_db *db, int64_t seq, const moment *end, observed recent[KV_RECENT]) {
    sqlite3_stmt *rows =
        kv_db_query(db,
                    OBSERVATIONS " AND failed = 0" UP_TO_END " UNION ALL " OBSERVATIONS
                                 " AND failed = 1" UP_TO_END " ORDER BY 1 DESC, 2 DESC",
                    "llt", seq, end->ran_ms, end->job_id);
    int count = 0;
    while (count < KV_RECENT && next_observed(db, rows, &recent[count]))
        count++;
    sqlite3_reset(rows);
    return count;
}

/* A stretch of observations with one verdict. */
typedef struct {
    observed first;
    observed before; /* the last with the other verdict; at `earliest` if there is none */
} streak;

static streak streak_up_to(kv_db *db, int64_t seq, const observed *end) {
    streak found = {*end, {.at = earliest}};
    first_observed(
        db,
        kv_db_query(db, OBSERVATIONS UP_TO_END " AND failed = ?4 ORDER BY ran_ms DESC, job_id DESC",
                    "llti", seq, end->at.ran_ms, end->at.job_id, !end->result.failed),
        &found.before);
    first_observed(db,
                   kv_db_query(db,
                               OBSERVATIONS " AND (ran_ms, job_id) > (?2, ?3) AND failed = ?4"
                                            " ORDER BY ran_ms, job_id",
                               "llti", seq, found.before.at.ran_ms, found.before.at.job_id,
                               (int)end->result.failed),
                   &found.first);
    return found;
}

/* Lists find a case by its last job's entry. A job that expired before observations were kept has
 * lent its verdict to another's host and labels, so it needs an entry to match. */
static void enter_stand_in(kv_db *db, int64_t seq) {
    kv_entries_post_rows(
        db, KV_JOB_BOOK,
        kv_db_query(db,
                    "SELECT kernel, place, labels, last_outcome(recent), 0, created_ms, 0, 0, 0,"
                    " seq, 0 FROM cases JOIN series ON id = series WHERE seq = ?",
                    "l", seq));
}

/* The index's columns are apart from the rest, as only a change should touch it. */
static void write_case(kv_db *db, int64_t seq, const observed *last,
                       const kv_observations *recent) {
    observed since = streak_up_to(db, seq, last).first;
    kv_db_run(db,
              "UPDATE cases SET labels = ?, created_ms = ?, last_id = ?, since_id = ?,"
              " since_ms = ?, recent = ? WHERE seq = ?",
              "llttlbl", last->labels, last->created_ms, last->at.job_id, since.at.job_id,
              since.created_ms, recent->items, (int)(recent->count * sizeof *recent->items), seq);
    kv_db_run(db,
              "UPDATE cases SET status = ?1, series = ?2"
              " WHERE seq = ?3 AND (status, series) IS NOT (?1, ?2)",
              "ill", (int)kv_observations_status(recent), last->series, seq);
    if (last->at.ran_ms < 0)
        enter_stand_in(db, seq);
}

static void work_out(kv_db *db, int64_t seq) {
    observed rows[KV_RECENT];
    kv_observations recent = {.count = read_recent(db, seq, &latest, rows)};
    for (int i = 0; i < recent.count; i++)
        recent.items[recent.count - 1 - i] = rows[i].result;
    if (recent.count)
        write_case(db, seq, rows, &recent);
    else
        kv_db_run(db, "DELETE FROM cases WHERE seq = ?", "l", seq);
}

void kv_case_close(kv_db *db) {
    if (db->pending.open_case)
        work_out(db, db->pending.open_case);
    db->pending.open_case = 0;
}

void kv_cases_complete(kv_db *db) {
    static const char next[] =
        "SELECT seq FROM cases WHERE seq > ? AND recent IS NULL ORDER BY seq";
    for (int64_t seq = 0; (seq = kv_db_integer(db, next, "l", seq));)
        work_out(db, seq);
}

static void open_case(kv_db *db, int64_t seq) {
    if (seq != db->pending.open_case)
        kv_case_close(db);
    db->pending.open_case = seq;
}

static int64_t find_or_add_case(kv_db *db, const kv_job_record *job) {
    int64_t seq =
        kv_db_integer(db, "SELECT seq FROM cases WHERE (case_hash, backend, target) = (?, ?, ?)",
                      "ttt", job->case_hash, job->backend, job->target);
    if (seq)
        return seq;
    kv_db_run(db, "INSERT INTO cases (case_hash, backend, target) VALUES (?, ?, ?)", "ttt",
              job->case_hash, job->backend, job->target);
    return sqlite3_last_insert_rowid(db->connection);
}

/* A clock that is far ahead mustn't make one result the latest for good. */
static int64_t ran_ms_of(int64_t created_ms) {
    int64_t now = kv_now_ms();
    return created_ms > now + KV_DAY_MS ? now : created_ms;
}

int64_t kv_case_observe(kv_db *db, const kv_job_row *row, const kv_job_record *job) {
    int64_t seq = find_or_add_case(db, job);
    open_case(db, seq);
    kv_db_run(db, "REPLACE INTO observations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "liltlllll", seq,
              row->outcome == KV_ROW_FAIL, ran_ms_of(row->created_ms), job->id, row->created_ms,
              (int64_t)job->seed, (int64_t)kv_build_number(job->backend_hash), row->series.id,
              row->labels);
    return seq;
}

/* Gives the seq of the job's case, or 0 if the job isn't among its observations. */
static int64_t find_observation(kv_db *db, int64_t job_seq, observed *found) {
    sqlite3_stmt *row = kv_db_query(
        db,
        "SELECT ran_ms, job_id, seed, build, failed, o.created_ms, o.series, o.labels, case_seq"
        " FROM jobs j CROSS JOIN series s ON s.id = j.series"
        " CROSS JOIN cases c USING (case_hash, backend, target) CROSS JOIN observations o"
        " WHERE j.seq = ? AND outcome IN (4, 5) AND case_seq = c.seq AND failed = outcome - 4"
        " AND ran_ms <= j.created_ms AND job_id = j.id ORDER BY ran_ms DESC",
        "l", job_seq);
    int64_t seq = next_observed(db, row, found) ? sqlite3_column_int64(row, 8) : 0;
    sqlite3_reset(row);
    return seq;
}

void kv_case_forget(kv_db *db, int64_t job_seq) {
    observed job;
    int64_t seq = find_observation(db, job_seq, &job);
    if (!seq)
        return;
    open_case(db, seq);
    kv_db_run(db,
              "DELETE FROM observations WHERE (case_seq, failed, ran_ms, job_id) = (?, ?, ?, ?)",
              "lilt", seq, (int)job.result.failed, job.at.ran_ms, job.at.job_id);
}

/* If every later job is taken out, the case needs this one's recent observations, and both sides of
 * the change that began their first streak. */
void kv_case_trim(kv_db *db, int64_t job_seq) {
    observed job, recent[KV_RECENT];
    int64_t seq = find_observation(db, job_seq, &job);
    if (!seq || read_recent(db, seq, &job.at, recent) < KV_RECENT)
        return;
    const observed *oldest = &recent[KV_RECENT - 1];
    streak kept = streak_up_to(db, seq, oldest);
    kv_db_run(db,
              "DELETE FROM observations WHERE case_seq = ? AND failed IN (0, 1)"
              " AND (ran_ms, job_id) < (?, ?) AND (ran_ms, job_id) != (?, ?)"
              " AND (ran_ms, job_id) != (?, ?)"
              " AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = job_id)",
              "lltltlt", seq, oldest->at.ran_ms, oldest->at.job_id, kept.first.at.ran_ms,
              kept.first.at.job_id, kept.before.at.ran_ms, kept.before.at.job_id);
}
