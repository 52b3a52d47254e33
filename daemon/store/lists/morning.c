/* What a farm's owner asks first: what is newly broken, where, and who didn't report. Each part is
 * bounded, however much is broken. The queries take what those of targets.h do, and then a backend
 * or NULL as ?4. */
#include "daemon/base/clock.h"
#include "daemon/store/filter.h"
#include "daemon/store/lists/targets.h"

/* clang-format off */

#define IN_SCOPE(x) " coalesce(" x ".target = ?2, 1) AND coalesce(" x ".backend = ?4, 1)"
#define WEEK_MS "7 * 86400000"
#define LIST(query) "(SELECT json_group_array(json(item)) FROM (" query "))"
#define CASE_LIST(seqs) LIST("SELECT (" KV_CASE_ITEM("chosen.seq") ") item FROM (" seqs ") chosen")

#define UNWAIVED(statuses)                                                                         \
    " c.status IN (" statuses ") AND NOT retired AND c.waived_until_ms <= ?1 AND" IN_SCOPE("c")

/* The cases that fail unwaived, each with the standing that speaks for it. */
#define BROKEN                                                                                     \
    " FROM cases c INDEXED BY cases_by_status CROSS JOIN standings t"                              \
    " ON (t.case_seq, t.place) = (c.seq, speaker) WHERE" UNWAIVED("1")

static const char counts[] =
    "SELECT json_object('passing', coalesce(sum(n) FILTER (WHERE status = 0), 0),"
    " 'failing', coalesce(sum(n - waived) FILTER (WHERE status = 1), 0),"
    " 'regressed', (SELECT count(*)" BROKEN " AND t.status = 1 AND good_id NOT NULL),"
    " 'flaky', coalesce(sum(n - waived) FILTER (WHERE status > 1), 0),"
    " 'waived', coalesce(sum(waived), 0))"
    " FROM (SELECT status, series, count(*) n, sum(waived_until_ms > ?1) waived FROM cases"
    "  WHERE NOT retired GROUP BY status, series) CROSS JOIN series s ON s.id = series"
    " WHERE" IN_SCOPE("s");

#define SIDE(build, ms)                                                                            \
    "json_object('build', " KV_BUILD_NAME(build) ", 'at', time_text(max(0, " ms ")))"

/* Cases that broke with one build go together. If the build didn't change, they go by the day. */
static const char regressions[] =
    "WITH regressed AS MATERIALIZED (SELECT c.seq, c.case_hash, backend, target, t.since_build,"
    "  t.since_ms, good_build, good_ms,"
    "  iif(t.since_build IN (0, good_build), t.since_ms / 86400000, -1) day"
    BROKEN " AND t.status = 1 AND good_id NOT NULL),"
    " breaks AS MATERIALIZED (SELECT backend, since_build, day, count(*) n, min(since_ms) began_ms,"
    "  json_group_array(DISTINCT target) targets FROM regressed GROUP BY 1, 2, 3"
    "  ORDER BY began_ms DESC, backend LIMIT 12)"
    " SELECT " LIST(
        "SELECT json_object('backend', b.backend, 'count', n,"
        " 'first_bad', " SIDE("b.since_build", "began_ms") ","
        " 'last_good', json((SELECT " SIDE("good_build", "max(good_ms)") " FROM regressed"
        "  WHERE (backend, since_build, day) = (b.backend, b.since_build, b.day))),"
        " 'targets', json((SELECT json_group_array(value)"
        "  FROM (SELECT value FROM json_each(b.targets) ORDER BY 1))),"
        " 'cases', json(" CASE_LIST(
            "SELECT seq FROM regressed"
            " WHERE (backend, since_build, day) = (b.backend, b.since_build, b.day)"
            " ORDER BY since_ms, case_hash, target LIMIT 5") ")) item"
        " FROM breaks b ORDER BY began_ms DESC, backend");

/* Those that are no regression: new cases, and boards that have never been right. */
static const char other_failures[] =
    "SELECT " CASE_LIST(
        "SELECT c.seq" BROKEN " AND (t.status != 1 OR good_id IS NULL)"
        " ORDER BY t.since_ms DESC, case_hash, target LIMIT 8");

/* A pass from before the case broke doesn't show that its board is spared. */
#define IS_OUTDATED                                                                                \
    "c.status = 1 AND EXISTS (SELECT 1 FROM standings s WHERE (s.case_seq, s.place) ="             \
    " (c.seq, speaker) AND o.ran_ms < s.since_ms AND (o.build = 0 OR o.build != s.since_build))"

/* The rows are the cases that broke last. The columns are the boards that fail most of those and
 * then, as room allows, the other boards of their targets. */
static const char matrix[] =
    "WITH broken AS MATERIALIZED (SELECT case_hash, backend, max(t.since_ms) since_ms, c.series"
    BROKEN " GROUP BY 1, 2),"
    " shown AS MATERIALIZED (SELECT b.*, op, dtype FROM"
    "  (SELECT * FROM broken ORDER BY since_ms DESC, case_hash, backend LIMIT 15) b"
    "  CROSS JOIN series s ON s.id = b.series),"
    " failures AS MATERIALIZED (SELECT c.target, host, count(*) n FROM shown"
    "  CROSS JOIN cases c INDEXED BY sqlite_autoindex_cases_1 USING (case_hash, backend)"
    "  CROSS JOIN standings t ON t.case_seq = c.seq CROSS JOIN places p ON p.id = t.place"
    "  WHERE" UNWAIVED("1") " AND +t.status AND t.waived_until_ms <= ?1 GROUP BY 1, 2),"
    " candidates AS MATERIALIZED (SELECT target, host, n, reported_ms FROM hosts h"
    "  LEFT JOIN failures USING (target, host)"
    "  WHERE target IN (SELECT target FROM failures) AND NOT " KV_HOST_IS_RETIRED "),"
    " boards AS MATERIALIZED (SELECT * FROM (SELECT * FROM candidates"
    "  ORDER BY n DESC, reported_ms DESC, target, host LIMIT 28) ORDER BY target, host)"
    " SELECT json_object('case_count', (SELECT count(*) FROM broken),"
    "  'board_count', (SELECT count(*) FROM candidates),"
    "  'boards', json(" LIST("SELECT json_object('target', target, 'host', host) item"
                             " FROM boards ORDER BY target, host") "),"
    "  'cases', json(" LIST(
        "SELECT json_object('case', w.case_hash, 'op', op, 'dtype', dtype, 'backend', w.backend,"
        " 'name', (SELECT " KV_OF_JOB("last_id", "$.spec.name") " FROM cases"
        "  WHERE (case_hash, backend) = (w.case_hash, w.backend)),"
        " 'cells', json((SELECT json_group_array(cell) FROM (SELECT"
        "  CASE WHEN retired THEN NULL WHEN t.status AND t.waived_until_ms > ?1 THEN 'waived'"
        "   WHEN t.status THEN status_name(t.status)"
        "   ELSE (SELECT CASE WHEN failed THEN 'cleared' WHEN " IS_OUTDATED " THEN 'outdated'"
        "    ELSE 'passing' END FROM observations o"
        "    WHERE (o.case_seq, o.place) = (c.seq, p.id) ORDER BY o.ran_ms DESC, job_id DESC)"
        "  END cell FROM boards b"
        "  LEFT JOIN cases c ON (c.case_hash, c.backend, c.target) = (w.case_hash, w.backend, b.target)"
        "  LEFT JOIN places p ON (p.host, p.target, p.backend) = (b.host, b.target, w.backend)"
        "  LEFT JOIN standings t ON (t.case_seq, t.place) = (c.seq, p.id)"
        "  ORDER BY b.target, b.host)))) item"
        " FROM shown w ORDER BY w.since_ms DESC, op, dtype, w.case_hash, w.backend") "))";

static const char silent[] =
    KV_TARGETS("status IN ('silent', 'no_verdicts')")
    " SELECT " LIST("SELECT item FROM targets WHERE quiet ORDER BY target");

/* The latest run of each name, backend and target, if it leaves cases without a verdict. */
static const char incomplete_runs[] =
    "SELECT " LIST(
        "SELECT json_object('id', id, 'name', name, 'backend', backend, 'target', target,"
        " 'state', state, 'summary', document ->> 'summary', 'created_at', time_text(created_ms)) item"
        " FROM (SELECT seq, max(created_ms) FROM runs x INDEXED BY runs_by_name WHERE listed"
        "  AND created_ms BETWEEN ?1 - " WEEK_MS " AND ?1 + 86400000 AND" IN_SCOPE("x")
        "  AND state NOT IN ('running', 'open') GROUP BY name, backend, target)"
        " CROSS JOIN runs USING (seq) CROSS JOIN run_documents USING (seq)"
        " WHERE state != 'done' OR verdict IN ('error', 'skip') OR document ->> '$.counts.error'"
        " ORDER BY created_ms DESC, id LIMIT 50");

static const char flaky[] =
    "SELECT " CASE_LIST(
        "SELECT c.seq FROM cases c INDEXED BY cases_by_status CROSS JOIN standings t"
        " ON (t.case_seq, t.place) = (c.seq, speaker) WHERE" UNWAIVED("2, 3")
        " ORDER BY failed_ms DESC, case_hash, target LIMIT 8");

/* One that has just expired is why its failures are back. */
static const char waivers[] =
    "SELECT " LIST(
        "SELECT " KV_WAIVER_ITEM " item FROM rulings r WHERE kind = 0 AND NOT withdrawn"
        " AND expires_ms BETWEEN ?1 - " WEEK_MS " AND ?1 + " WEEK_MS " AND" IN_SCOPE("r")
        " AND (expires_ms > ?1 OR " KV_CASES_OF_WAIVER ") ORDER BY expires_ms, id LIMIT 50");

/* The latest day's come first, and of those the worst. */
static const char slowdowns[] =
    "SELECT json_object('count', (SELECT count(*)" KV_SLOWDOWNS " AND" IN_SCOPE("c") "),"
    " 'items', json(" LIST(
        "SELECT (" KV_SLOWDOWN_ITEM("chosen.id") ") item FROM (SELECT p.id" KV_SLOWDOWNS
        " AND" IN_SCOPE("c") " ORDER BY p.since_ms / 86400000 DESC, 1.0 * slow_ns / usual_ns DESC,"
        " case_hash, target LIMIT 6) chosen") "))";

/* clang-format on */

static const struct {
    const char *name, *sql, *types;
} parts[] = {{"counts", counts, "ltlt"},
             {"regressions", regressions, "ltlt"},
             {"other_failures", other_failures, "ltlt"},
             {"matrix", matrix, "ltlt"},
             {"silent", silent, "ltl"},
             {"incomplete_runs", incomplete_runs, "ltlt"},
             {"flaky", flaky, "ltlt"},
             {"slowdowns", slowdowns, "ltlt"},
             {"expiring_waivers", waivers, "ltlt"}};

bool kv_db_morning(kv_db *db, const kv_filter *filter, kv_part_visitor *visit, void *context,
                   kv_error *error) {
    int64_t now_ms = kv_now_ms();
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        sqlite3_stmt *row = kv_db_query(db, parts[i].sql, parts[i].types, now_ms, filter->target,
                                        now_ms - filter->silence_ms, filter->backend);
        if (kv_db_next(db, row))
            visit(context, parts[i].name, kv_column_text(row, 0));
    }
    return kv_db_ok(db, error);
}
