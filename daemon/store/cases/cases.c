/* A case's row, from its observations and its standings. */
#include "daemon/store/cases.h"

#include "daemon/base/memory.h"
#include "daemon/model/ruling.h"
#include "daemon/store/cases/coverage.h"
#include "daemon/store/cases/status.h"
#include "daemon/store/cases/times.h"
#include "daemon/store/entries.h"

#include <stdlib.h>
#include <sys/param.h>

typedef struct {
    kv_recent recent;
    kv_case_status status;
    kv_observation since;
    char *follows;
    bool retired;
} summary;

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
static void write_case(kv_db *db, int64_t seq, const summary *found) {
    const kv_observation *last = &found->recent.items[found->recent.count - 1];
    /* Where a flake last struck is chance. */
    bool is_steady = found->status == KV_PASSING || found->status == KV_FAILING;
    unsigned char verdicts[KV_RECENT];
    for (int i = 0; i < found->recent.count; i++)
        verdicts[i] = found->recent.items[i].failed;
    kv_db_run(db,
              "UPDATE cases SET labels = ?, created_ms = ?, ran_ms = ?, last_id = ?,"
              " last_build = ?, since_id = ?, since_ms = ?, since_build = ?, recent = ?,"
              " follows = ? WHERE seq = ?",
              "llltltllbtl", last->labels, last->created_ms, last->at.ran_ms, last->at.job_id,
              last->build, found->since.at.job_id, found->since.created_ms, found->since.build,
              verdicts, found->recent.count, is_steady ? found->follows : NULL, seq);
    kv_db_run(db,
              "UPDATE cases SET status = ?1, series = ?2, retired = ?3"
              " WHERE seq = ?4 AND (status, series, retired) IS NOT (?1, ?2, ?3)",
              "ilil", (int)found->status, last->series,
              found->retired || kv_case_is_retired(db, seq, last->at.ran_ms), seq);
    if (last->at.ran_ms < 0)
        enter_stand_in(db, seq);
}

static kv_observation earliest_standing(const kv_standings *standings) {
    kv_observation earliest = {.at = kv_latest};
    for (const kv_standing *each = standings->items; each < standings->items + standings->count;
         each++)
        if (each->stands && kv_ran_before(&each->first_bad, &earliest))
            earliest = each->first_bad;
    return earliest;
}

static void weigh_failures(kv_db *db, int64_t seq, summary *found) {
    const kv_recent *recent = &found->recent;
    kv_standings standings = kv_standings_load(db, seq, &recent->items[recent->count - 1]);
    if (standings.count) {
        kv_follows follows = kv_follows_of(db, seq, recent, &standings);
        found->follows = follows.json;
        found->status = kv_status_of(db, seq, recent, &follows, &standings);
        if (found->status == KV_FAILING)
            found->since = earliest_standing(&standings);
        kv_standings_save_statuses(db, seq, &standings);
    }
    free(standings.items);
}

/* Its standings must be up to date. */
static void work_out(kv_db *db, int64_t seq, bool has_failed) {
    kv_track all = {db, seq, 0};
    summary found = {.status = KV_PASSING};
    kv_track_recent(all, &kv_latest, &found.recent);
    if (found.recent.count) {
        found.since = kv_streak_up_to(all, &found.recent.items[found.recent.count - 1]).first;
        if (has_failed)
            weigh_failures(db, seq, &found);
    } else {
        kv_recent_retired(db, seq, &found.recent);
        found.since = found.recent.items[0];
        found.status = KV_FAILING;
        found.retired = true;
    }
    if (found.recent.count)
        write_case(db, seq, &found);
    else
        kv_db_run(db, "DELETE FROM cases WHERE seq = ?", "l", seq);
    if (has_failed)
        kv_cover_case(db, seq);
    free(found.follows);
}

void kv_case_close(kv_db *db) {
    const kv_case_news *news = &db->pending.open_case;
    if (news->seq)
        work_out(db, news->seq, kv_standings_update(db, news));
    db->pending.open_case = (kv_case_news){0};
    kv_times_close(db);
}

/* The seqs are read first, as working a case out changes the tables that they come from. */
void kv_cases_work_out(kv_db *db, sqlite3_stmt *rows) {
    int64_t *seqs = NULL;
    size_t count = 0;
    kv_case_close(db);
    for (; kv_db_next(db, rows); count++) {
        if ((count & (count - 1)) == 0)
            seqs = kv_reallocate(seqs, 2 * count + 1, sizeof *seqs);
        seqs[count] = sqlite3_column_int64(rows, 0);
    }
    for (size_t i = 0; i < count; i++)
        work_out(db, seqs[i], kv_standings_rebuild(db, seqs[i]));
    free(seqs);
}

void kv_cases_complete(kv_db *db) {
    kv_cases_work_out(db, kv_db_query(db, "SELECT seq FROM cases WHERE recent IS NULL", ""));
    kv_times_complete(db);
}

void kv_cases_apply_ruling(kv_db *db, int64_t ruling_seq) {
    static const char retired_or_failed_there[] =
        "SELECT c.seq FROM rulings r CROSS JOIN cases c USING (case_hash) WHERE r.seq = ?1"
        " UNION ALL SELECT c.seq FROM rulings r CROSS JOIN places p USING (host)"
        " CROSS JOIN cases c WHERE r.seq = ?1 AND (c.backend, c.target) = (p.backend, p.target)"
        " AND EXISTS (SELECT 1 FROM observations WHERE case_seq = c.seq AND failed = 1"
        "  AND +place = p.id)";
    kv_case_close(db);
    int64_t kind = kv_db_integer(db, "SELECT kind FROM rulings WHERE seq = ?", "l", ruling_seq);
    if (kind == KV_ACCEPTANCE)
        kv_times_apply_acceptance(db, ruling_seq);
    else if (kind == KV_RETIREMENT)
        kv_cases_work_out(db, kv_db_query(db, retired_or_failed_there, "l", ruling_seq));
    else
        kv_cover_by_waiver(db, ruling_seq);
}

static void open_case(kv_db *db, kv_case_news news) {
    kv_case_news *open = &db->pending.open_case;
    if (news.seq == open->seq && news.place == open->place) {
        news.earliest_ms = MIN(news.earliest_ms, open->earliest_ms);
        news.passed |= open->passed;
    } else {
        kv_case_close(db);
    }
    *open = news;
}

static int64_t find_case(kv_db *db, const kv_job_record *job) {
    return kv_db_integer(db, "SELECT seq FROM cases WHERE (case_hash, backend, target) = (?, ?, ?)",
                         "ttt", job->case_hash, job->backend, job->target);
}

/* The pending case may have lost its last observation, and would go when it is closed. */
static int64_t find_or_add_case(kv_db *db, const kv_job_record *job) {
    if (db->pending.open_case.earliest_ms == INT64_MIN)
        kv_case_close(db);
    int64_t seq = find_case(db, job);
    if (seq)
        return seq;
    kv_db_run(db, "INSERT INTO cases (case_hash, backend, target) VALUES (?, ?, ?)", "ttt",
              job->case_hash, job->backend, job->target);
    return sqlite3_last_insert_rowid(db->connection);
}

int64_t kv_case_observe(kv_db *db, const kv_job_row *row, const kv_job_record *job) {
    int64_t seq = find_or_add_case(db, job), ran_ms = kv_ran_ms(row->created_ms);
    bool failed = row->outcome == KV_ROW_FAIL;
    open_case(db, (kv_case_news){seq, row->series.place, ran_ms, !failed});
    kv_db_run(db, "REPLACE INTO observations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              "liltlllllllli", seq, (int)failed, ran_ms, job->id, row->created_ms,
              (int64_t)job->seed, (int64_t)kv_code_number(job->backend_hash), row->build,
              row->series.id, row->series.place, row->labels, row->run, (int)job->excused);
    if (!failed)
        kv_times_add(db, seq, row, job);
    return seq;
}

void kv_case_forget(kv_db *db, int64_t job_seq) {
    kv_observation job;
    int64_t seq = kv_observation_of_job(db, job_seq, &job);
    if (!seq)
        return;
    open_case(db, (kv_case_news){seq, job.place, INT64_MIN, false});
    kv_times_forget(db, seq, &job.at);
    kv_db_run(db,
              "DELETE FROM observations WHERE (case_seq, failed, ran_ms, job_id) = (?, ?, ?, ?)",
              "lilt", seq, (int)job.failed, job.at.ran_ms, job.at.job_id);
}
