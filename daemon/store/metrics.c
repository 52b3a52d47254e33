/* The figures for monitoring. */
#include "daemon/base/clock.h"
#include "daemon/store/items.h"
#include "daemon/store/selection.h"

#include <string.h>

/* clang-format off */

#define CASES_BY_STATUS(condition, statuses)                                                       \
    "WITH found AS MATERIALIZED (SELECT s.backend, s.target, status, sum(n) n"                     \
    "  FROM (SELECT series, status, total(" condition ") n FROM cases WHERE NOT retired"           \
    "   GROUP BY status, series) JOIN series s ON s.id = series GROUP BY 1, 2, 3)"                 \
    " SELECT total(n) FILTER (WHERE found.status = column1), backend, target,"                     \
    " status_name(column1) status FROM found, (VALUES " statuses ")"                               \
    " GROUP BY backend, target, column1"

#define ACTIVE_HOSTS " WHERE NOT " KV_HOST_IS_RETIRED

/* A row is a value, and then its labels under the columns' names. A query may take the time. */
static const struct {
    const char *name, *type, *help, *sql;
} metrics[] = {
    {"keval_cases", "gauge", "Cases by their status, without the retired.",
     CASES_BY_STATUS("1", "(0), (1), (2), (3)")},
    {"keval_unwaived_cases", "gauge", "Cases that don't pass and aren't waived, by their status.",
     CASES_BY_STATUS("waived_until_ms <= ?1", "(1), (2), (3)")},
    {"keval_regressions", "gauge",
     "Cases that used to pass and now fail unwaived, by the build that they broke with.",
     "SELECT count(*), backend, target, coalesce(" KV_BUILD_NAME("t.since_build") ", '') first_bad"
     " FROM cases c INDEXED BY cases_by_status CROSS JOIN standings t"
     " ON (t.case_seq, t.place) = (c.seq, speaker) WHERE c.status = 1 AND NOT retired"
     " AND c.waived_until_ms <= ?1 AND t.status = 1 AND good_id NOT NULL"
     " GROUP BY backend, target, t.since_build"},
    {"keval_slowdowns", "gauge",
     "Slowdowns that have neither recovered nor been accepted, by their first slow build.",
     "SELECT count(*), backend, target, coalesce(" KV_BUILD_NAME("p.since_build") ", '') first_slow"
     KV_SLOWDOWNS " GROUP BY backend, target, p.since_build"},
    {"keval_host_failing_cases", "gauge", "Cases that fail steadily on the host, unwaived.",
     "WITH " KV_HOST_FAILURES " SELECT coalesce(failing, 0), target, host"
     " FROM hosts h LEFT JOIN host_failures USING (target, host)" ACTIVE_HOSTS},
    {"keval_target_last_report_timestamp_seconds", "gauge",
     "When the target's latest judged job was created.",
     "SELECT max(reported_ms) / 1000.0, target FROM hosts h" ACTIVE_HOSTS " GROUP BY target"},
    {"keval_host_last_report_timestamp_seconds", "gauge",
     "When the host's latest judged job was created.",
     "SELECT reported_ms / 1000.0, target, host FROM hosts h" ACTIVE_HOSTS},
    {"keval_host_last_verdict_timestamp_seconds", "gauge",
     "When the host's latest job that passed or failed was created, or 0.",
     "SELECT judged_ms / 1000.0, target, host FROM hosts h" ACTIVE_HOSTS},
    {"keval_waiver_expiry_timestamp_seconds", "gauge",
     "When a waiver that is in force, and that failures rest on, expires.",
     "SELECT expires_ms / 1000.0, id waiver FROM rulings r"
     " WHERE kind = 0 AND NOT withdrawn AND expires_ms > ?1 AND " KV_CASES_OF_WAIVER},
    /* A clock that is far ahead mustn't make one run the latest for good. */
    {"keval_missing_shards", "gauge",
     "Shards that the latest sharded run of this name, backend and target lacks.",
     "SELECT json_array_length(document, '$.missing_shards'), name, backend, target FROM"
     " (SELECT seq, name, backend, target,"
     "  max(iif(created_ms > (unixepoch() + 86400) * 1000, 0, created_ms)) FROM runs"
     "  WHERE listed AND run_key IS NOT NULL AND shard_index IS NULL GROUP BY 2, 3, 4)"
     " JOIN run_documents USING (seq)"},
    {"keval_database_bytes", "gauge", "The size of the database, without its log.",
     "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"},
};

/* clang-format on */

/* A counter only rises, so it keeps the jobs of shards that were run again. */
static void visit_verdicts(kv_db *db, kv_figure_visitor *visit, void *context) {
    int64_t jobs[KV_ROW_END];
    kv_filter_count(db, &(kv_filter){0}, jobs);
    kv_figure figure = {"keval_jobs_total", "counter", "Jobs judged here or imported, by verdict.",
                        .labels = {"verdict"}};
    for (int outcome = KV_ROW_PASS; outcome < KV_ROW_END; outcome++) {
        int64_t replaced = kv_db_integer(
            db, "SELECT value FROM marks WHERE name = 'replaced_' || ?", "i", outcome);
        figure.labels[1] = kv_verdict_names[kv_row_verdict(outcome)];
        figure.value = (double)(jobs[outcome] + replaced);
        visit(context, &figure);
    }
}

bool kv_db_figures(kv_db *db, kv_figure_visitor *visit, void *context, kv_error *error) {
    visit_verdicts(db, visit, context);
    for (size_t m = 0; m < sizeof metrics / sizeof *metrics; m++) {
        const char *sql = metrics[m].sql;
        sqlite3_stmt *rows = kv_db_query(db, sql, strstr(sql, "?1") ? "l" : "", kv_now_ms());
        while (kv_db_next(db, rows)) {
            kv_figure figure = {metrics[m].name, metrics[m].type, metrics[m].help,
                                .value = sqlite3_column_double(rows, 0)};
            for (int i = 1; i < sqlite3_column_count(rows); i++) {
                figure.labels[2 * i - 2] = sqlite3_column_name(rows, i);
                figure.labels[2 * i - 1] = kv_column_text(rows, i);
            }
            visit(context, &figure);
        }
    }
    return kv_db_ok(db, error);
}
