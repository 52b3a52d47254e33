#include "clients/cli/report.h"
#include "clients/cli/task.h"
#include "clients/cli/terminal.h"

enum { SMALL_RUN = 40, RUN_TO_READ_WHOLE = 5000, FAILURES_IN_FULL = 3 };

static void print_jobs(const kv_session *session, const char *run) {
    json_t *page = kv_get(session->server, "/v1/jobs?run=%s&limit=%d", run, SMALL_RUN);
    json_t *jobs = kv_at(page, "items");
    kv_table table = kv_table_start(KV_JOB_HEADINGS);
    for (size_t i = json_array_size(jobs); i-- > 0;) {
        json_t *job = json_array_get(jobs, i);
        kv_add_job_row(&table, job);
    }
    kv_table_print(&table, 0);
    if (json_array_size(jobs) > 0)
        kv_end_line();
    json_decref(page);
}

static void print_groups(const json_t *groups) {
    kv_table table = kv_table_start("verdict,op,jobs,dtypes,cause,for example");
    size_t i;
    json_t *group;
    json_array_foreach(groups, i, group) {
        kv_table_add(&table, "%s", kv_text_at(group, "verdict"));
        kv_table_add(&table, "%s", kv_text_at(group, "op"));
        kv_table_add(&table, "%lld", kv_integer_at(group, "count"));
        kv_table_add(&table, "%s", kv_list_format(kv_at(group, "dtypes")).text);
        kv_table_add(&table, "%s", kv_text_at(group, "diagnosis"));
        kv_table_add(&table, "%s", kv_text_at(group, "summary"));
    }
    kv_table_print(&table, 0);
    kv_end_line();
}

static void print_failures(const kv_session *session, const char *run) {
    json_t *reply = kv_get(session->server, "/v1/runs/%s/failures", run);
    json_t *groups = kv_at(reply, "items");
    for (size_t i = 0; i < json_array_size(groups) && i < FAILURES_IN_FULL; i++) {
        kv_task job = kv_task_find(session->server, kv_text_at(json_array_get(groups, i), "job"));
        kv_report_job(session, job.document);
        kv_end_line();
        json_decref(job.document);
    }
    if (json_array_size(groups) > 1)
        print_groups(groups);
    json_decref(reply);
}

static void print_outcome(const kv_session *session, const json_t *run) {
    const char *name = kv_text_at(run, "name");
    kv_print(kv_style_of(kv_outcome_of(run)), "%s", kv_outcome_of(run));
    kv_print(KV_BOLD, "  %s on %s", *name ? name : "the suite", kv_text_at(run, "backend"));
    if (kv_at(run, "shard") && !kv_text_is(run, "shard", "0/1"))
        kv_print(KV_BOLD, ", shard %s", kv_text_at(run, "shard"));
    kv_print(KV_PLAIN, ": %s", kv_text_at(run, "summary"));
    kv_end_line();
    if (kv_text_is(run, "verdict", "skip"))
        kv_print_field("note", "nothing was judged, so this is not a pass");
    if (kv_integer_at(run, "counts.xpass") > 0)
        kv_print_field("note",
                       "xpass counts jobs that passed although the suite expects them to fail");
    size_t missing = json_array_size(kv_at(run, "missing_shards"));
    if (missing > 0)
        kv_print_field("missing", "shard%s %s", missing > 1 ? "s" : "",
                       kv_list_format(kv_at(run, "missing_shards")).text);
    if (kv_at(run, "seed"))
        kv_print_field("seed", "%s", kv_value_format(kv_at(run, "seed"), 0).text);
    if (!session->is_forgetful)
        kv_print_field("run", "%s", kv_text_at(run, "id"));
}

void kv_report_run(const kv_session *session, const json_t *run) {
    if (kv_integer_at(run, "total") <= SMALL_RUN)
        print_jobs(session, kv_text_at(run, "id"));
    print_failures(session, kv_text_at(run, "id"));
    print_outcome(session, run);
    if (kv_integer_at(run, "total") > RUN_TO_READ_WHOLE)
        return;
    json_t *passes = kv_jobs_of_run(session->server, run, "verdict=pass");
    kv_warn_of_low_coverage(passes);
    json_decref(passes);
}
