/* Random questions about a random history, against plain loops. */
#include "tests/unit/sampling.h"
#include "tests/unit/store/history.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { TRIALS = 300, PAGES = 3 };

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static int number_at(const json_t *object, const char *key) {
    return (int)json_integer_value(json_object_get(object, key));
}

/* The list's first pages must have the first of the expected numbers. */
static void expect_pages(kv_list *list, kv_filter filter, int (*number_of)(const json_t *),
                         const int *expected, int count, const char *kind, int trial) {
    int size = 1 + below(40);
    json_t *items = list_pages(list, filter, size, PAGES);
    count = count < PAGES * size ? count : PAGES * size;
    bool same = (int)json_array_size(items) == count;
    for (int i = 0; same && i < count; i++)
        same = number_of(json_array_get(items, i)) == expected[i];
    cr_assert(same, "%s, trial %d: %zu items for %d", kind, trial, json_array_size(items), count);
    json_decref(items);
}

static int job_number(const json_t *job) {
    return number_at(job, "id");
}

static void check_jobs(void) {
    static int expected[JOBS];
    for (int trial = 0; trial < TRIALS / sample_step(); trial++) {
        kv_filter filter = invent_filter();
        int count = 0;
        for (int n = JOBS - 1; n >= 0; n--)
            if (jobs[n].stored && (!jobs[n].withdrawn || filter.run_id) &&
                job_matches(&filter, &jobs[n].record))
                expected[count++] = n;
        expect_pages(kv_db_list_jobs, filter, job_number, expected, count, "jobs", trial);
    }
}

static int last_job_number(const json_t *item) {
    return (int)strtol(text_at(json_object_get(item, "last"), "job"), NULL, 10);
}

static bool is_in_run(const char *run_id, const kv_job_record *last) {
    int first = JOBS_PER_RUN * (int)strtol(run_id + 1, NULL, 10);
    for (const invented_job *job = jobs + first; job < jobs + first + JOBS_PER_RUN; job++)
        if (job->stored && job->record.run_id && is(last->case_hash, job->record.case_hash) &&
            is(last->backend, job->record.backend) && is(last->target, job->record.target))
            return true;
    return false;
}

/* The host and the labels are those of the case's failures, if any count. */
static bool case_matches(const kv_filter *filter, const json_t *item) {
    const json_t *hosts = json_object_get(item, "hosts");
    kv_filter of_last = *filter, of_failure = *filter;
    of_last.run_id = NULL;
    of_failure.from_ms = of_failure.before_ms = 0;
    bool has_failure = !json_array_size(hosts);
    if (!has_failure) {
        of_last.host = NULL;
        of_last.label_count = 0;
    }
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const kv_job_record *job =
            &jobs[strtol(text_at(json_array_get(hosts, i), "job"), NULL, 10)].record;
        has_failure |= is(filter->host, job->host) &&
                       has_labels_and_time(&of_failure, job->labels, job->label_count, 0);
    }
    return has_failure && job_matches(&of_last, &jobs[last_job_number(item)].record);
}

static void check_cases(void) {
    static int expected[JOBS], lasts[JOBS], statuses[JOBS];
    json_t *cases = list_all(kv_db_list_cases, (kv_filter){0}, 1000);
    int case_count = (int)json_array_size(cases);
    cr_assert_gt(case_count, 3000, "too few to reach past the window");
    for (int i = 0; i < case_count; i++) {
        lasts[i] = last_job_number(json_array_get(cases, i));
        while (!is(kv_case_status_names[statuses[i]], text_at(json_array_get(cases, i), "status")))
            statuses[i]++;
    }
    for (int trial = 0; trial < TRIALS / sample_step(); trial++) {
        kv_filter filter = invent_filter();
        filter.states = 0;
        filter.statuses = below(2) * below(1 << KV_STATUS_END);
        int count = 0;
        for (int i = 0; i < case_count; i++)
            if (admits(filter.statuses, statuses[i]) &&
                case_matches(&filter, json_array_get(cases, i)) &&
                (!filter.run_id || is_in_run(filter.run_id, &jobs[lasts[i]].record)))
                expected[count++] = lasts[i];
        expect_pages(kv_db_list_cases, filter, last_job_number, expected, count, "cases", trial);
    }
    json_decref(cases);
}

static int run_number(const json_t *run) {
    return number_at(run, "n");
}

/* The runs from `first` to `last` stand as one. */
static bool run_matches(const kv_filter *filter, int first, int last) {
    kv_filter of_job = {.op = filter->op, .dtype = filter->dtype, .case_hash = filter->case_hash};
    const kv_run_record *run = &runs[first].record;
    bool has_job = false, has_host = false, whole = !run->run_key || first != last;
    for (int n = first * JOBS_PER_RUN; n < (last + 1) * JOBS_PER_RUN; n++) {
        has_job |= job_matches(&of_job, &jobs[n].record);
        has_host |= is(filter->host, runs[n / JOBS_PER_RUN].record.host);
    }
    return has_job && has_host && is(filter->target, run->target) &&
           is(filter->run_id, run->run_key ? NULL : run->id) &&
           admits(filter->states, whole ? KV_DONE : KV_INCOMPLETE) &&
           admits(filter->verdicts, whole ? KV_PASS : KV_ERROR) &&
           has_labels_and_time(filter, run->labels, 1, run->created_ms);
}

static void check_runs(void) {
    static int expected[RUNS];
    for (int trial = 0; trial < TRIALS / sample_step(); trial++) {
        kv_filter filter = invent_filter();
        filter.backend = NULL;
        filter.states |= filter.states ? below(2) << KV_INCOMPLETE : 0;
        int count = 0;
        for (int n = RUNS - 1; n > 0; n -= 4) {
            int first = runs[n - 1].replaced ? n : n - 1;
            if (runs[n].stored && run_matches(&filter, first, n))
                expected[count++] = first;
            if (runs[n - 2].stored && run_matches(&filter, n - 2, n - 2))
                expected[count++] = n - 2;
        }
        expect_pages(kv_db_list_runs, filter, run_number, expected, count, "runs", trial);
    }
}

static const char *name_of(const kv_job_record *job, const char *key) {
    static char day[] = "1970-01-0?";
    day[9] = (char)('1' + job->created_ms / DAY_MS);
    if (is("day", key))
        return day;
    if (is("op", key) || is("dtype", key))
        return is("op", key) ? job->op : job->dtype;
    if (is("host", key) || is("target", key))
        return is("host", key) ? job->host : job->target;
    return label_of(job->labels, job->label_count, key + strlen("label:"));
}

static uint64_t mix(uint64_t hash, const char *name) {
    return XXH3_64bits_withSeed(name ? name : "", name ? strlen(name) : 0, hash);
}

/* Each job adds a hash of its group and verdict. Counts outlive their jobs, but not their run. */
static uint64_t checksum_of_jobs(const kv_filter *filter) {
    uint64_t sum = 0;
    for (const invented_job *job = jobs; job < jobs + JOBS; job++) {
        if (!job->record.verdict || job->withdrawn || (filter->run_id && !job->stored) ||
            !job_matches(filter, &job->record))
            continue;
        uint64_t hash = 0;
        for (int i = 0; i < filter->group_key_count; i++)
            hash = mix(hash, name_of(&job->record, filter->group_keys[i]));
        sum += mix(hash, kv_verdict_names[job->record.verdict]);
    }
    return sum;
}

static uint64_t checksum_of_group(const kv_filter *filter, const json_t *group) {
    uint64_t hash = 0, sum = 0;
    for (int i = 0; i < filter->group_key_count; i++)
        hash = mix(hash, text_at(group, filter->group_keys[i]));
    for (int verdict = KV_PASS; verdict < KV_VERDICT_END; verdict++)
        sum += number_at(group, kv_verdict_names[verdict]) * mix(hash, kv_verdict_names[verdict]);
    return sum;
}

static bool precedes(const kv_filter *filter, const json_t *first, const json_t *second) {
    int order = 0;
    for (int i = 0; !order && i < filter->group_key_count; i++) {
        const char *left = text_at(first, filter->group_keys[i]);
        const char *right = text_at(second, filter->group_keys[i]);
        order = strcmp(left ? left : "", right ? right : "");
    }
    return order < 0;
}

static void check_counts(void) {
    static const char *const keys[] = {"day",     "op",      "host",         "label:x",
                                       "dtype",   "target",  "label:y",      "label:t",
                                       "label:w", "label:z", "label:absent", "label:u"};
    for (int trial = 0; trial < TRIALS / sample_step(); trial++) {
        kv_filter filter = invent_filter();
        enum { KEYS = sizeof keys / sizeof *keys };
        for (int i = 0, first = below(2) * below(KEYS); i < KEYS; i++)
            if (!below(6))
                filter.group_keys[filter.group_key_count++] = keys[(first + i) % KEYS];
        json_t *groups = list_all(kv_db_list_counts, filter, 20 + below(200));
        uint64_t sum = 0;
        bool sound = filter.group_key_count || json_array_size(groups) == 1;
        for (size_t i = 0; i < json_array_size(groups); i++) {
            uint64_t part = checksum_of_group(&filter, json_array_get(groups, i));
            sound &=
                (part || !filter.group_key_count) &&
                (!i || precedes(&filter, json_array_get(groups, i - 1), json_array_get(groups, i)));
            sum += part;
        }
        cr_assert(sound, "counts, trial %d: the groups are out of order, or one is empty", trial);
        cr_assert_eq(sum, checksum_of_jobs(&filter), "counts, trial %d", trial);
        json_decref(groups);
    }
}

/* One test, as the history takes longer to make than to ask. */
Test(queries, answers_match_plain_loops, .init = start_history, .fini = remove_store) {
    check_jobs();
    check_cases();
    check_runs();
    check_counts();
}
