/* Shards, changes and retention. */
#include "tests/unit/store/fixture.h"

#include "daemon/store/sql/db.h"
#include "daemon/store/transfer.h"

#include <string.h>

TestSuite(runs, .init = start_store, .fini = remove_store);

/* A shard of two with one job, imported in `steps` of its three steps. */
typedef struct {
    const char *id;
    int index, job, steps;
    kv_verdict verdict;
    bool cancelled, fresh;
} shard;

static bool import_shard(kv_db *db, void *context, kv_error *error) {
    shard *self = context;
    kv_job_record job = a_job(self->job);
    kv_run_record run = a_run(self->id);
    job.run_id = self->id;
    job.case_hash = self->index ? "one" : "zero";
    job.verdict = run.verdict = self->verdict;
    run.created_ms = job.created_ms;
    run.state = self->cancelled ? "cancelled" : "done";
    run.run_key = "monday";
    run.shard_index = self->index;
    run.shard_count = 2;
    return kv_db_announce_run(db, &run, error) &&
           (self->steps < 2 || kv_db_import_job(db, &job, &self->fresh, error)) &&
           (self->steps < 3 || kv_db_import_run(db, &run, &self->fresh, error));
}

static bool push(const char *id, int index, int job, kv_verdict verdict) {
    shard self = {id, index, job, 3, .verdict = verdict};
    must_write(import_shard, &self);
    return self.fresh;
}

static void expect_run(const char *state, const char *verdict, const char *missing) {
    expect_members(kv_db_list_runs, (kv_filter){0}, "state", state);
    expect_members(kv_db_list_runs, (kv_filter){0}, "verdict", verdict);
    expect_members(kv_db_list_runs, (kv_filter){0}, "missing_shards", missing);
}

Test(runs, shards_merge_and_a_missing_one_is_no_pass) {
    push("b", 1, 1, KV_PASS);
    expect_run("['incomplete']", "['error']", "[[0]]");
    push("a", 0, 2, KV_PASS);
    expect_run("['done']", "['pass']", "[[]]");
    expect_members(kv_db_list_runs, (kv_filter){.host = "node", .op = "exp"}, "counts",
                   "[{'pass':2}]");
    cr_expect_eq(count_of(kv_db_list_runs, (kv_filter){.op = "log"}), 0);
}

Test(runs, an_import_that_was_cut_short_is_no_pass_and_resumes) {
    push("a", 0, 1, KV_PASS);
    must_write(import_shard, &(shard){"b", 1, 2, 2, .verdict = KV_PASS});
    expect_run("['incomplete']", "['error']", "[[1]]");
    cr_expect(push("b", 1, 2, KV_PASS));
    expect_run("['done']", "['pass']", "[[]]");
    expect_members(kv_db_list_jobs, (kv_filter){0}, "id", "[2,1]");
}

static void expect_only_the_retry(void) {
    expect_run("['incomplete']", "['error']", "[[1]]");
    expect_members(kv_db_list_jobs, (kv_filter){0}, "id", "[2]");
    expect_members(kv_db_list_counts, (kv_filter){0}, "fail", "[0]");
    expect_members(kv_db_list_counts, (kv_filter){.from_ms = 0, .before_ms = 86400000}, "fail",
                   "[0]");
    expect_members(kv_db_list_cases, (kv_filter){0}, "recent", "[['pass']]");
    expect_members(kv_db_list_jobs, (kv_filter){.run_id = "first"}, "id", "[1]");
}

Test(runs, a_retry_replaces_its_shard) {
    push("first", 0, 1, KV_FAIL);
    expect_run("['incomplete']", "['fail']", "[[1]]");
    push("retry", 0, 2, KV_PASS);
    cr_expect(!push("first", 0, 1, KV_FAIL));
    cr_expect(!push("retry", 0, 2, KV_PASS));
    expect_only_the_retry();
}

Test(runs, a_late_or_cancelled_attempt_does_not) {
    push("retry", 0, 2, KV_PASS);
    cr_expect(push("first", 0, 1, KV_FAIL));
    must_write(import_shard, &(shard){"third", 0, 3, 3, KV_FAIL, .cancelled = true});
    expect_only_the_retry();
}

Test(runs, a_replaced_pass_does_not_end_a_failing_streak) {
    kv_job_record earlier = a_job(0);
    earlier.case_hash = "zero";
    earlier.verdict = KV_FAIL;
    put_job(earlier);
    push("first", 0, 1, KV_PASS);
    push("retry", 0, 2, KV_FAIL);
    expect_members(kv_db_list_cases, (kv_filter){0}, "since",
                   "[{'job':'0','at':'1970-01-01T00:00:01.000Z'}]");
}

typedef struct {
    kv_verdict verdict; /* none for no job */
    double limit_used;
    int kernel_us;
    bool excused;
} night;

static void note_change(void *text, int kind, const char *item) {
    (void)item;
    sprintf(strchr(text, '\0'), "%s", kv_change_kinds[kind]);
}

static bool read_changes(kv_db *db, void *text, kv_error *error) {
    char previous[KV_UUID_SIZE], latest[KV_UUID_SIZE];
    snprintf(latest, sizeof latest, "%s", (char *)text);
    *(char *)text = '\0';
    return kv_db_previous_run(db, latest, previous, error) &&
           kv_db_changes(db, latest, previous, true, note_change, text, error);
}

/* The changes in the last of these runs of a new case. */
static const char *change_after(const night *nights, int count) {
    static char text[64];
    static int serial;
    char name[16];
    snprintf(name, sizeof name, "%d", serial);
    for (int i = 0; i < count; i++) {
        kv_job_record job = a_job(serial++);
        kv_run_record run = a_run(job.id);
        job.run_id = job.id;
        run.created_ms = job.created_ms;
        job.case_hash = run.name = name;
        job.verdict = nights[i].verdict;
        job.limit_used = nights[i].limit_used;
        job.ns[KV_KERNEL_NS] = nights[i].kernel_us * 1000L;
        job.excused = nights[i].excused;
        if (job.verdict)
            put_job(job);
        put_run(run);
        snprintf(text, sizeof text, "%s", run.id);
    }
    must_read(read_changes, text);
    return text;
}

Test(runs, changes_of_verdict) {
    static const char *const expected[KV_VERDICT_END][KV_VERDICT_END] = {
        [KV_NO_VERDICT] = {"", "new", "new", "new", "new"},
        [KV_PASS] = {"missing", "", "regressed", "missing", "missing"},
        [KV_FAIL] = {"missing", "fixed", "", "missing", "missing"},
        [KV_SKIP] = {"missing", "new", "new", "", ""},
        [KV_ERROR] = {"missing", "new", "new", "", ""}};
    for (kv_verdict before = 0; before < KV_VERDICT_END; before++)
        for (kv_verdict now = 0; now < KV_VERDICT_END; now++)
            cr_expect_str_eq(change_after((night[]){{.verdict = before}, {.verdict = now}}, 2),
                             expected[before][now]);
    night no_longer_excused[] = {{KV_FAIL, .excused = true}, {.verdict = KV_FAIL}};
    cr_expect_str_eq(change_after(no_longer_excused, 2), "regressed");
}

static const char *drift(double before, double now) {
    return change_after((night[]){{KV_PASS, .limit_used = before}, {KV_PASS, .limit_used = now}},
                        2);
}

Test(runs, drift_is_growth_toward_the_limit) {
    cr_expect_str_eq(drift(0.25, 0.8), "drifted");
    cr_expect_str_eq(drift(0.8, 0.25), "");
    cr_expect_str_eq(drift(0.48, 0.52), "");
    cr_expect_str_eq(drift(0.01, 0.2), "");
}

static const char *timed(const int *microseconds, int count) {
    night nights[8];
    for (int i = 0; i < count; i++)
        nights[i] = (night){KV_PASS, .kernel_us = microseconds[i]};
    return change_after(nights, count);
}

Test(runs, slower_is_beyond_the_cases_own_noise) {
    cr_expect_str_eq(timed((int[]){1000, 1010, 990, 1000, 1500}, 5), "slower");
    cr_expect_str_eq(timed((int[]){1000, 1600, 1300, 900, 1500}, 5), "");
    cr_expect_str_eq(timed((int[]){20, 21, 20, 20, 60}, 5), "slower");
    cr_expect_str_eq(timed((int[]){1000, 1500}, 2), "");
    cr_expect_str_eq(timed((int[]){1000, 2500}, 2), "slower");
    cr_expect_str_eq(timed((int[]){2, 20}, 2), "");
}

static bool expire(kv_db *db, void *expiry, kv_error *error) {
    return kv_db_expire(db, expiry, error);
}

static void expire_before(int64_t ms) {
    for (kv_expiry expiry = {ms, true}; expiry.more;)
        must_write(expire, &expiry);
}

Test(runs, retention_takes_whole_runs_and_keeps_the_summaries) {
    kv_job_record waiting = a_job(0);
    waiting.state = "awaiting_upload";
    put_job(waiting);
    put_job(a_job(1));
    push("a", 0, 2, KV_PASS);
    push("b", 1, 9, KV_FAIL);
    expire_before(1005);
    expect_members(kv_db_list_jobs, (kv_filter){0}, "id", "[9,2,0]");
    expire_before(1010);
    cr_expect(!push("a", 0, 2, KV_PASS), "it would be counted twice");
    expect_members(kv_db_list_jobs, (kv_filter){0}, "id", "[0]");
    cr_expect_eq(count_of(kv_db_list_runs, (kv_filter){0}), 0);
    expect_members(kv_db_list_counts, (kv_filter){0}, "pass", "[2]");
    expect_members(kv_db_list_cases, (kv_filter){0}, "status", "['failing','passing','passing']");
}

static bool put_many_cases(kv_db *db, void *context, kv_error *error) {
    (void)context;
    for (int n = 100; n < 1200; n++) {
        kv_job_record job = a_job(n);
        job.case_hash = job.id;
        kv_db_put_job(db, &job, error);
    }
    return kv_db_ok(db, error);
}

Test(runs, a_case_is_found_when_its_verdict_falls_back_to_an_expired_job) {
    kv_job_record earlier = a_job(0);
    earlier.case_hash = "zero";
    earlier.verdict = KV_FAIL;
    earlier.host = "old";
    put_job(earlier);
    expire_before(1001);
    push("first", 0, 2, KV_PASS);
    must_write(import_shard, &(shard){"retry", 0, 3, 1, .verdict = KV_PASS});
    must_write(put_many_cases, NULL);
    kv_filter failing = {.statuses = 1 << KV_FAILING, .host = "old"};
    expect_members(kv_db_list_cases, failing, "case", "['zero']");
}
