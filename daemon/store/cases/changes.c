/* One run against what came before it, case by case and host by host. */
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/cases/coverage.h"
#include "daemon/store/cases/precedent.h"
#include "daemon/store/cases/trends.h"
#include "daemon/store/filter.h"
#include "daemon/store/items.h"

#include <stdio.h>
#include <stdlib.h>

enum { REGRESSED, FIXED, NEW, MISSING, DRIFTED, SLOWER, UNCHANGED };
const char *const kv_change_kinds[KV_CHANGE_KINDS] = {"regressed", "fixed",   "new",
                                                      "missing",   "drifted", "slower"};

typedef struct {
    kv_db *db;
    const char *run_id;
    int64_t now_ms;
    bool partial;    /* under way, or one shard of several, and so not yet missing anything */
    bool looks_back; /* beyond the baseline, as none was asked for */
    bool skips_runs; /* others came between the baseline and the run */
} comparison;

/* A case on one host, on one side or on both. */
typedef struct {
    kv_side before, now;
    bool waived;
    unsigned changes;
} pairing;

/* A host's job in one of the two runs. */
typedef struct {
    kv_side job;
    bool is_now;
    int64_t host; /* the same number in both runs */
} entry;

static bool is_judged(const kv_side *job) {
    return job->outcome == KV_ROW_PASS || job->outcome == KV_ROW_FAIL;
}

#define SIDE_COLUMNS "seq, outcome, limit_used, kernel_ns, device_ns, median_ns"
enum { IS_NOW_COLUMN = 6, HOST_COLUMN, TOTAL_COLUMN };

static kv_side side_in(sqlite3_stmt *row) {
    return (kv_side){.seq = sqlite3_column_int64(row, 0),
                     .outcome = sqlite3_column_int(row, 1),
                     .limit_used = sqlite3_column_double(row, 2),
                     .ns = {sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4),
                            sqlite3_column_int64(row, 5)}};
}

static kv_side side_of(kv_db *db, int64_t seq) {
    sqlite3_stmt *row =
        kv_db_query(db, "SELECT " SIDE_COLUMNS " FROM jobs WHERE seq = ?", "l", seq);
    return kv_db_next(db, row) ? side_in(row) : (kv_side){0};
}

/* By its job's `expect`, or by a waiver that is in force. */
static bool is_waived(const comparison *self, const kv_side *job) {
    return job->outcome == KV_ROW_FAIL &&
           kv_db_integer(self->db,
                         "SELECT x.excused OR EXISTS (SELECT 1 FROM rulings r"
                         "  WHERE expires_ms > ? AND " KV_WAIVES ")"
                         " FROM jobs x CROSS JOIN jobs c USING (seq)"
                         " CROSS JOIN series s ON s.id = x.series WHERE x.seq = ?",
                         "ll", self->now_ms, job->seq);
}

static int change_of_verdict(const comparison *self, const pairing *pair) {
    const kv_side *before = &pair->before, *now = &pair->now;
    if (!now->seq || (is_judged(before) && !is_judged(now)))
        return self->partial && now->outcome < KV_ROW_CANCELLED ? UNCHANGED : MISSING;
    if (!before->seq || (!is_judged(before) && is_judged(now)))
        return NEW;
    if (now->outcome == KV_ROW_FAIL &&
        (before->outcome == KV_ROW_PASS || (!pair->waived && is_waived(self, before))))
        return REGRESSED;
    return before->outcome == KV_ROW_FAIL && now->outcome == KV_ROW_PASS ? FIXED : UNCHANGED;
}

static unsigned changes_of(const comparison *self, const pairing *pair) {
    if (pair->before.outcome != KV_ROW_PASS || pair->now.outcome != KV_ROW_PASS)
        return 1U << change_of_verdict(self, pair);
    return kv_has_drifted(&pair->before, &pair->now) << DRIFTED |
           kv_is_slower(self->db, &pair->before, &pair->now) << SLOWER;
}

/* The baseline's job on the same host, or else its worst. Its entries come first. */
static const entry *counterpart(const entry *entries, const entry *now) {
    for (const entry *each = entries; !each->is_now; each++)
        if (each->host == now->host)
            return each;
    return entries->is_now ? NULL : entries;
}

static pairing pair_up(const comparison *self, const entry *entries, const entry *now) {
    const entry *old = counterpart(entries, now);
    pairing pair = {old ? old->job : (kv_side){0}, now->job, is_waived(self, &now->job), 0};
    bool is_last_word = old && old->host == now->host && is_judged(&old->job) && !self->skips_runs;
    kv_precedent found = {0};
    if (self->looks_back && !is_last_word && is_judged(&now->job) &&
        kv_precedent_of(self->db, self->run_id, now->job.seq, &found) &&
        (found.job_seq || is_judged(&pair.before)))
        pair.before = side_of(self->db, found.job_seq);
    pair.changes = changes_of(self, &pair) & ~((unsigned)found.stands << FIXED);
    return pair;
}

/* clang-format off */

/* Of a host's several jobs on a case, the worst speaks, or of equals the one with the highest id.
 * Jobs on the run's own backend match whatever the other run's is, so that two backends can be
 * compared. */
#define SIDE(is_now, id)                                                                           \
    "SELECT op, dtype, case_hash, host,"                                                           \
    " nullif(s.backend, (SELECT backend FROM runs WHERE id = " id ")) other, " is_now " is_now,"   \
    " " SIDE_COLUMNS ", max(format('%018.15f%s',"                                                  \
    "  CASE outcome WHEN 5 THEN 40 - 10 * excused WHEN 7 THEN 20 WHEN 4 THEN 10 ELSE 0 END"        \
    "  + min(coalesce(limit_used, 0), 9), x.id)) badness"                                          \
    " FROM jobs x CROSS JOIN series s ON s.id = x.series"                                          \
    " WHERE run IN " KV_PARTS_OF(id) " GROUP BY case_hash, other, host"

/* A case's rows are adjacent. */
static const char sides[] =
    "SELECT " SIDE_COLUMNS ", is_now,"
    " (SELECT min(id) FROM places WHERE host = side.host),"
    " count(*) OVER (PARTITION BY op, dtype, case_hash, other)"
    " FROM (" SIDE("0", "?2") " UNION ALL " SIDE("1", "?1") ") side"
    " ORDER BY op, dtype, case_hash, other, is_now, badness DESC";

#define FIGURES(job)                                                                               \
    "json(iif(" job ".seq IS NULL, NULL, json_object('verdict', verdict_name(" job ".outcome),"    \
    " 'limit_used', min(" job ".limit_used, 1e308), 'kernel_ns', " job ".kernel_ns,"               \
    " 'device_ns', nullif(" job ".device_ns, 0), 'median_ns', nullif(" job ".median_ns, 0),"       \
    " 'host', (SELECT host FROM series WHERE id = " job ".series),"                                \
    " 'build', (SELECT coalesce(nullif(document ->> '$.spec.labels.commit', ''),"                  \
    "  document ->> '$.env.backend_hash') FROM job_documents WHERE seq = " job ".seq))))"

static const char item[] =
    "SELECT json_object('case', x.case_hash, 'op', op, 'dtype', dtype, 'backend', backend,"
    " 'job', now.id, 'baseline_job', old.id, 'summary', document ->> 'summary',"
    " 'before', " FIGURES("old") ", 'after', " FIGURES("now") ","
    " 'name', document ->> '$.spec.name', 'waived', " KV_FLAG("?3") ","
    " 'status', (SELECT status_name(status) FROM cases c"
    "  WHERE (c.case_hash, c.backend, c.target) = (x.case_hash, s.backend, s.target)),"
    " 'hosts', json((SELECT json_group_array(host) FROM (SELECT host FROM json_each(?4) e"
    "  CROSS JOIN jobs j ON j.seq = e.value CROSS JOIN series ON series.id = j.series ORDER BY 1))))"
    " FROM jobs x JOIN series s ON s.id = x.series JOIN job_documents d ON d.seq = x.seq"
    " LEFT JOIN jobs old ON old.seq = ?1 LEFT JOIN jobs now ON now.seq = ?2"
    " WHERE x.seq = iif(?2, ?2, ?1)";

/* clang-format on */

/* One item stands for all the hosts with that change. The worst that isn't waived speaks. */
static void report(kv_db *db, const pairing *pairs, int count, int kind, kv_change_visitor *visit,
                   void *context) {
    const pairing *speaker = NULL;
    sqlite3_str *jobs = NULL;
    for (const pairing *each = pairs; each < pairs + count; each++) {
        if (!(each->changes >> kind & 1))
            continue;
        jobs = jobs ? jobs : sqlite3_str_new(NULL);
        sqlite3_str_appendf(jobs, "%c%lld", speaker ? ',' : '[',
                            (long long)(each->now.seq ? each->now.seq : each->before.seq));
        if (!speaker || (speaker->waived && !each->waived && each->now.outcome == KV_ROW_FAIL))
            speaker = each;
    }
    if (!speaker)
        return;
    sqlite3_str_appendall(jobs, "]");
    kv_db_check(db, sqlite3_str_errcode(jobs));
    char *list = sqlite3_str_finish(jobs);
    sqlite3_stmt *row = kv_db_query(db, item, "llit", speaker->before.seq, speaker->now.seq,
                                    (int)speaker->waived, list);
    if (kv_db_next(db, row))
        visit(context, kind, kv_column_text(row, 0));
    sqlite3_reset(row);
    sqlite3_free(list);
}

/* The first of the case's rows has been stepped to. */
static void compare_case(const comparison *self, sqlite3_stmt *rows, kv_change_visitor *visit,
                         void *context) {
    int total = sqlite3_column_int(rows, TOTAL_COLUMN), count = 0, paired = 0;
    entry *entries = kv_allocate(total, sizeof *entries);
    pairing *pairs = kv_allocate(total, sizeof *pairs);
    do
        entries[count++] = (entry){side_in(rows), sqlite3_column_int(rows, IS_NOW_COLUMN),
                                   sqlite3_column_int64(rows, HOST_COLUMN)};
    while (count < total && kv_db_next(self->db, rows));
    for (int i = 0; i < count; i++)
        if (entries[i].is_now)
            pairs[paired++] = pair_up(self, entries, &entries[i]);
    if (!paired) {
        pairs[paired++].before = entries->job;
        pairs->changes = changes_of(self, pairs);
    }
    for (int kind = 0; kind < KV_CHANGE_KINDS; kind++)
        report(self->db, pairs, paired, kind, visit, context);
    free(entries);
    free(pairs);
}

#define EARLIER_RUNS                                                                               \
    "SELECT x.* FROM runs this CROSS JOIN runs x USING (name, backend, target)"                    \
    " WHERE this.id = ?1 AND x.listed AND x.state IN ('done', 'incomplete')"                       \
    " AND (x.created_ms, x.id) < (this.created_ms, this.id) AND x.id IS NOT this.merged_id"        \
    " ORDER BY x.created_ms DESC, x.id DESC"

bool kv_db_changes(kv_db *db, const char *run_id, const char *baseline_id, bool looks_back,
                   kv_change_visitor *visit, void *context, kv_error *error) {
    comparison self = {.db = db,
                       .run_id = run_id,
                       .now_ms = kv_now_ms(),
                       .partial = kv_db_integer(db,
                                                "SELECT state IN ('running', 'open')"
                                                " OR (shard_index NOT NULL AND shard_count > 1)"
                                                " FROM runs WHERE id = ?",
                                                "t", run_id),
                       .looks_back = looks_back && baseline_id && *baseline_id,
                       .skips_runs =
                           kv_db_integer(db, "SELECT id != ?2 FROM (" EARLIER_RUNS " LIMIT 1)",
                                         "tt", run_id, baseline_id)};
    sqlite3_stmt *rows = kv_db_query(db, sides, "tt", run_id, baseline_id);
    while (kv_db_next(db, rows))
        compare_case(&self, rows, visit, context);
    return kv_db_ok(db, error);
}

/* Boards that each run the whole suite, under keys of their own, take turns in one series of runs.
 * A host that is new, or whose runs are far back, makes do with the latest. */
bool kv_db_previous_run(kv_db *db, const char *run_id, char previous[KV_UUID_SIZE],
                        kv_error *error) {
    sqlite3_stmt *row = kv_db_query(
        db,
        "SELECT coalesce((SELECT id FROM (" EARLIER_RUNS " LIMIT 1000) old"
        "  WHERE (SELECT coalesce(shard_count, 1) = 1 FROM runs WHERE id = ?1)"
        "  AND EXISTS (SELECT 1 FROM runs theirs WHERE seq IN " KV_PARTS_OF(
            "old.id") "   AND host != '' AND host IN (SELECT host FROM runs WHERE seq "
                      "IN " KV_PARTS_OF("?1") "))),"
                                              " (SELECT id FROM (" EARLIER_RUNS " LIMIT 1)), '')",
        "t", run_id);
    snprintf(previous, KV_UUID_SIZE, "%s", kv_db_next(db, row) ? kv_column_text(row, 0) : "");
    return kv_db_ok(db, error);
}
