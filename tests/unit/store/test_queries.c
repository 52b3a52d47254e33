/* Random filters over random jobs, against a plain loop. There are enough jobs that lists reach
 * past their window, and the times are out of order, as after imports. */
#include "tests/unit/store/fixture.h"

#include <stdlib.h>
#include <string.h>

TestSuite(queries, .init = start_store, .fini = remove_store);

enum { JOBS = 3000, HOUR_MS = 3600000, DAY_MS = 24 * HOUR_MS, DAYS = 6 };

static const char *const names[] = {"a", "b'", "c\"", "d%"};
static unsigned random_state = 1;

static struct {
    kv_job_record record;
    kv_label labels[2];
    char id[16], document[32];
} jobs[JOBS];

static int below(int end) {
    return rand_r(&random_state) % end;
}

/* Later names are rarer. */
static const char *skewed_name(void) {
    return names[below(100) == 0 ? 3 : below(10) == 0 ? 2 : below(2)];
}

static void invent_job(int n) {
    kv_job_record *job = &jobs[n].record;
    *job = a_job(n);
    job->id = strncpy(jobs[n].id, job->id, sizeof jobs->id - 1);
    job->document = strncpy(jobs[n].document, job->document, sizeof jobs->document - 1);
    job->created_ms = DAY_MS + (below(20) ? n : below(JOBS)) * (int64_t)(DAYS * DAY_MS / JOBS);
    job->state = kv_state_names[below(10) ? 4 : below(4)];
    job->verdict = job->state != kv_state_names[4] ? KV_NO_VERDICT : KV_PASS + below(3) * below(2);
    job->op = skewed_name();
    job->dtype = skewed_name();
    job->host = n < JOBS / 4 ? names[3] : skewed_name();
    job->case_hash = skewed_name();
    job->run_id = below(2) ? skewed_name() : NULL;
    jobs[n].labels[0] = (kv_label){"x", skewed_name()};
    jobs[n].labels[1] = (kv_label){"y", names[n * 4 / JOBS]};
    job->labels = jobs[n].labels;
    job->label_count = below(3);
}

static bool put_all(kv_db *db, void *context, kv_error *error) {
    (void)context;
    for (int n = 0; n < JOBS; n++)
        if (!kv_db_put_job(db, &jobs[n].record, error))
            return false;
    return true;
}

static const char *maybe_name(int one_in) {
    return below(one_in) ? NULL : names[below(4)];
}

static int64_t maybe_time(void) {
    int64_t time = jobs[below(JOBS)].record.created_ms;
    return below(3) ? 0 : below(2) ? time : time - time % DAY_MS;
}

static kv_filter invent_filter(void) {
    kv_filter filter = {0};
    filter.op = maybe_name(3);
    filter.dtype = maybe_name(4);
    filter.host = maybe_name(4);
    filter.case_hash = maybe_name(8);
    filter.run_id = maybe_name(8);
    filter.states = below(4) ? 0 : below(32);
    filter.verdicts = below(4) ? 0 : below(16) << KV_PASS;
    filter.from_ms = maybe_time();
    filter.before_ms = maybe_time();
    for (int i = 0; i < 2; i++)
        if (!below(3))
            filter.labels[filter.label_count++] = (kv_label){i ? "y" : "x", names[below(4)]};
    return filter;
}

static bool is(const char *wanted, const char *value) {
    return !wanted || (value && strcmp(wanted, value) == 0);
}

static const char *label_of(const kv_job_record *job, const char *key) {
    int index = *key == 'y';
    return index < job->label_count ? job->labels[index].value : NULL;
}

static bool matches(const kv_filter *filter, const kv_job_record *job) {
    int state = 0;
    while (kv_state_names[state] != job->state)
        state++;
    for (int i = 0; i < filter->label_count; i++)
        if (!is(filter->labels[i].value, label_of(job, filter->labels[i].key)))
            return false;
    return is(filter->op, job->op) && is(filter->dtype, job->dtype) &&
           is(filter->host, job->host) && is(filter->case_hash, job->case_hash) &&
           is(filter->run_id, job->run_id) && (!filter->states || filter->states >> state & 1) &&
           (!filter->verdicts || filter->verdicts >> job->verdict & 1) &&
           job->created_ms >= filter->from_ms &&
           (!filter->before_ms || job->created_ms < filter->before_ms);
}

static void fill(void) {
    for (int n = 0; n < JOBS; n++)
        invent_job(n);
    must_write(put_all, NULL);
}

Test(queries, lists_match_a_plain_loop) {
    fill();
    for (int trial = 0; trial < 300; trial++) {
        kv_filter filter = invent_filter();
        json_t *items = list_all(kv_db_list_jobs, filter, 10 + below(60)), *expected = json_array();
        for (int n = JOBS - 1; n >= 0; n--)
            if (matches(&filter, &jobs[n].record))
                json_array_append_new(expected, json_pack("{si}", "id", n));
        cr_assert(json_equal(items, expected), "trial %d: %zu jobs, not %zu", trial,
                  json_array_size(items), json_array_size(expected));
        json_decref(items);
        json_decref(expected);
    }
}

static bool is_in_group(const json_t *group, const kv_job_record *job) {
    const char *day = json_string_value(json_object_get(group, "day"));
    const json_t *label = json_object_get(group, "label:x");
    return is(json_string_value(json_object_get(group, "op")), job->op) &&
           is(json_string_value(json_object_get(group, "host")), job->host) &&
           (!day || day[9] - '1' == job->created_ms / DAY_MS) &&
           (json_is_null(label) ? !label_of(job, "x")
                                : is(json_string_value(label), label_of(job, "x")));
}

/* The count of each verdict in each group is taken off, and all must come to nothing. */
static void take_off(json_t *groups, const kv_job_record *job, int trial) {
    size_t index;
    json_t *group;
    json_array_foreach(groups, index, group) {
        if (is_in_group(group, job)) {
            json_t *count = json_object_get(group, kv_verdict_names[job->verdict]);
            json_integer_set(count, json_integer_value(count) - 1);
            return;
        }
    }
    cr_assert_fail("trial %d: job %s is in no group", trial, job->id);
}

Test(queries, counts_match_a_plain_loop) {
    static const char *const keys[] = {"day", "op", "host", "label:x"};
    fill();
    for (int trial = 0; trial < 300; trial++) {
        kv_filter filter = invent_filter();
        for (int i = 0; i < 4; i++)
            if (!below(3))
                filter.group_keys[filter.group_key_count++] = keys[i];
        json_t *groups = list_all(kv_db_list_counts, filter, 40);
        for (int n = 0; n < JOBS; n++)
            if (jobs[n].record.verdict && matches(&filter, &jobs[n].record))
                take_off(groups, &jobs[n].record, trial);
        bool all_zero = true;
        for (size_t i = 0; i < json_array_size(groups); i++)
            for (int verdict = KV_PASS; verdict < KV_VERDICT_END; verdict++)
                all_zero &= !json_integer_value(
                    json_object_get(json_array_get(groups, i), kv_verdict_names[verdict]));
        cr_assert(all_zero, "trial %d", trial);
        json_decref(groups);
    }
}

static bool put_cases(kv_db *db, void *context, kv_error *error) {
    (void)context;
    for (int n = 0; n < JOBS; n++) {
        kv_job_record job = a_job(n);
        job.case_hash = job.id;
        job.op = n % 1000 == 7 ? "log" : "exp";
        job.verdict = n % 1500 == 7 ? KV_FAIL : KV_PASS;
        if (!kv_db_put_job(db, &job, error))
            return false;
    }
    return true;
}

Test(queries, rare_cases_are_found_among_many) {
    must_write(put_cases, NULL);
    kv_filter failing = {.statuses = 1 << KV_FAILING};
    expect_members(kv_db_list_cases, (kv_filter){.op = "log"}, "case", "['2007','1007','7']");
    expect_members(kv_db_list_cases, failing, "case", "['1507','7']");
    expect_members(kv_db_list_cases, (kv_filter){.verdicts = 1 << KV_FAIL}, "case", "['1507','7']");
    expect_members(kv_db_list_cases, (kv_filter){.case_hash = "5"}, "case", "['5']");
    cr_expect_eq(count_of(kv_db_list_cases, (kv_filter){0}), JOBS);
}
