/* One run against another, case by case. */
#include "daemon/store/filter.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { REGRESSED, FIXED, NEW, MISSING, DRIFTED, SLOWER, UNCHANGED };
const char *const kv_change_kinds[KV_CHANGE_KINDS] = {"regressed", "fixed",   "new",
                                                      "missing",   "drifted", "slower"};

enum { TIMINGS = 9, FEWEST_TIMINGS = 3, LEAST_SLOWDOWN_NS = 50000 };

/* The job that speaks for a case in a run. Its seq is 0 if the run lacks the case. */
typedef struct {
    int64_t seq, kernel_ns;
    int outcome;
    bool excused;
    double limit_used;
} side;

static bool is_judged(const side *job) {
    return job->outcome == KV_ROW_PASS || job->outcome == KV_ROW_FAIL;
}

static bool has_drifted(const side *before, const side *now) {
    return now->limit_used >= 0.5 && now->limit_used >= before->limit_used + 0.1 &&
           now->limit_used >= before->limit_used * 1.25;
}

static int by_value(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median(double *values, int count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

/* The time that noise could explain, judging by the case's passes up to the baseline's. */
static double slowest_usual_ns(kv_db *db, const side *baseline) {
    sqlite3_stmt *rows =
        kv_db_query(db,
                    "SELECT x.kernel_ns FROM jobs b CROSS JOIN series s ON s.id = b.series"
                    " CROSS JOIN cases c USING (case_hash, backend, target)"
                    " CROSS JOIN observations CROSS JOIN jobs x ON x.id = job_id"
                    " WHERE b.seq = ?1 AND case_seq = c.seq AND failed = 0"
                    " AND (ran_ms, job_id) <= (b.created_ms, b.id) AND x.kernel_ns > 0"
                    " ORDER BY ran_ms DESC, job_id DESC LIMIT ?2",
                    "li", baseline->seq, (int)TIMINGS);
    double times[TIMINGS];
    int count = 0;
    while (kv_db_next(db, rows))
        times[count++] = sqlite3_column_double(rows, 0);
    if (count < FEWEST_TIMINGS)
        return 2.0 * baseline->kernel_ns;
    double usual = median(times, count);
    for (int i = 0; i < count; i++)
        times[i] = fabs(times[i] - usual);
    return fmax(1.3 * usual, usual + 6 * median(times, count));
}

static bool is_slower(kv_db *db, const side *before, const side *now) {
    return before->kernel_ns > 0 && now->kernel_ns - before->kernel_ns >= LEAST_SLOWDOWN_NS &&
           now->kernel_ns > 1.3 * before->kernel_ns &&
           now->kernel_ns > slowest_usual_ns(db, before);
}

/* Of verdicts. A case that is skipped or errs drops out of sight, and comes back as new. */
static int change_of(const side *before, const side *now) {
    if (!now->seq || (is_judged(before) && !is_judged(now)))
        return MISSING;
    if (!before->seq || (!is_judged(before) && is_judged(now)))
        return NEW;
    if (now->outcome == KV_ROW_FAIL &&
        (before->outcome == KV_ROW_PASS || (before->excused && !now->excused)))
        return REGRESSED;
    return before->outcome == KV_ROW_FAIL && now->outcome == KV_ROW_PASS ? FIXED : UNCHANGED;
}

/* Of a case's several jobs, the worst speaks, or of equals the one with the highest id. Jobs on the
 * run's own backend match whatever the other run's is, so that two backends can be compared. Rows
 * sort so that a case's sides are adjacent. */
#define SIDE(is_now, id)                                                                           \
    "SELECT op, dtype, case_hash, nullif(s.backend, (SELECT backend FROM runs WHERE id = " id      \
    ")) other, " is_now " is_now, x.seq, kernel_ns, outcome, excused, limit_used,"                 \
    " max(format('%018.15f%s', CASE outcome WHEN 5 THEN 40 - 10 * excused WHEN 7 THEN 20 WHEN 4 "  \
    "THEN 10 ELSE 0 END"                                                                           \
    "  + min(coalesce(limit_used, 0), 9), x.id))"                                                  \
    " FROM jobs x CROSS JOIN series s ON s.id = x.series"                                          \
    " WHERE run IN " KV_PARTS_OF(id) " GROUP BY case_hash, other"

#define BOTH_SIDES SIDE("0", "?2") " UNION ALL " SIDE("1", "?1")

static const char sides[] = "SELECT is_now, seq, kernel_ns, outcome, excused, limit_used,"
                            " count(*) OVER (PARTITION BY op, dtype, case_hash, other)"
                            " FROM (" BOTH_SIDES ") ORDER BY op, dtype, case_hash, other, is_now";

#define FIGURES(job)                                                                               \
    "json(iif(" job ".seq IS NULL, NULL, json_object('verdict', verdict_name(" job ".outcome),"    \
    " 'limit_used', min(" job ".limit_used, 1e308), 'kernel_ns', " job ".kernel_ns)))"

#define BOTH_FIGURES "'before', " FIGURES("old") ", 'after', " FIGURES("now")

static const char item[] =
    "SELECT json_object('case', x.case_hash, 'op', op, 'dtype', dtype, 'backend', backend,"
    " 'job', now.id, 'baseline_job', old.id, 'summary', document ->> 'summary', " BOTH_FIGURES ")"
    " FROM jobs x JOIN series s ON s.id = x.series JOIN job_documents d ON d.seq = x.seq"
    " LEFT JOIN jobs old ON old.seq = ?1 LEFT JOIN jobs now ON now.seq = ?2"
    " WHERE x.seq = iif(?2, ?2, ?1)";

/* Reads the one or two rows of the next case. */
static bool next_case(kv_db *db, sqlite3_stmt *rows, side pair[2]) {
    pair[0] = pair[1] = (side){0};
    for (int read = 0; kv_db_next(db, rows);) {
        pair[sqlite3_column_int(rows, 0)] = (side){.seq = sqlite3_column_int64(rows, 1),
                                                   .kernel_ns = sqlite3_column_int64(rows, 2),
                                                   .outcome = sqlite3_column_int(rows, 3),
                                                   .excused = sqlite3_column_int(rows, 4),
                                                   .limit_used = sqlite3_column_double(rows, 5)};
        if (++read == sqlite3_column_int(rows, 6))
            return true;
    }
    return false;
}

static unsigned changes_of(kv_db *db, const side *before, const side *now) {
    if (before->outcome != KV_ROW_PASS || now->outcome != KV_ROW_PASS)
        return 1U << change_of(before, now);
    return has_drifted(before, now) << DRIFTED | is_slower(db, before, now) << SLOWER;
}

bool kv_db_changes(kv_db *db, const char *run_id, const char *baseline_id, kv_change_visitor *visit,
                   void *context, kv_error *error) {
    /* A run that is under way, or is one shard of several, isn't yet missing anything. */
    bool partial = kv_db_integer(db,
                                 "SELECT state IN ('running', 'open')"
                                 " OR (shard_index NOT NULL AND shard_count > 1)"
                                 " FROM runs WHERE id = ?",
                                 "t", run_id);
    sqlite3_stmt *rows = kv_db_query(db, sides, "tt", run_id, baseline_id);
    for (side pair[2]; next_case(db, rows, pair);) {
        unsigned changes = changes_of(db, &pair[0], &pair[1]);
        if (partial && pair[1].outcome < KV_ROW_CANCELLED)
            changes &= ~(1U << MISSING);
        for (int kind = 0; kind < KV_CHANGE_KINDS; kind++) {
            if (!(changes >> kind & 1))
                continue;
            sqlite3_stmt *row = kv_db_query(db, item, "ll", pair[0].seq, pair[1].seq);
            if (kv_db_next(db, row))
                visit(context, kind, kv_column_text(row, 0));
        }
    }
    return kv_db_ok(db, error);
}

bool kv_db_previous_run(kv_db *db, const char *run_id, char previous[KV_UUID_SIZE],
                        kv_error *error) {
    sqlite3_stmt *row = kv_db_query(
        db,
        "SELECT x.id FROM runs this CROSS JOIN runs x USING (name, backend, target)"
        " WHERE this.id = ? AND x.listed AND x.state IN ('done', 'incomplete')"
        " AND (x.created_ms, x.id) < (this.created_ms, this.id) AND x.id IS NOT this.merged_id"
        " ORDER BY x.created_ms DESC, x.id DESC LIMIT 1",
        "t", run_id);
    snprintf(previous, KV_UUID_SIZE, "%s", kv_db_next(db, row) ? kv_column_text(row, 0) : "");
    return kv_db_ok(db, error);
}
