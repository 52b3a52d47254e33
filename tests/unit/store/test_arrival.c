/* What history says doesn't depend on the order in which results arrive. */
#include "tests/unit/sampling.h"
#include "tests/unit/store/fixture.h"

#include "daemon/base/clock.h"
#include "daemon/store/cases.h"
#include "daemon/store/transfer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

TestSuite(arrival, .init = start_store, .fini = remove_store);

enum { FARMS = 6, ORDERS = 3, PUSHES = 90, CASES = 4, NIGHTS = 30, DAY_MS = 86400000 };

static const char *const case_names[CASES] = {"steady", "moody", "broken", "left alone"};

/* A run, with a job for each case. */
typedef struct {
    kv_run_record run;
    kv_job_record jobs[CASES];
    char id[16], key[16], document[96], job_ids[CASES][16], job_documents[CASES][32];
} push;

static push pushes[PUSHES];
static unsigned random_state;
static int nights_per_build;

static int below(int end) {
    return rand_r(&random_state) % end;
}

static void invent_job(push *self, int which, int night) {
    static const int failures_in_40[CASES] = {1, 20, 39, 2};
    static const char *const builds[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", NULL};
    static const kv_label drivers[] = {{"driver", "1"}, {"driver", "2"}};
    kv_job_record *job = &self->jobs[which];
    *job = a_job(0);
    char id[24];
    snprintf(id, sizeof id, "%.12s.%c", self->id, '0' + which);
    snprintf(self->job_documents[which], sizeof *self->job_documents, "{\"summary\":\"%.14s\"}",
             id);
    job->id = memcpy(self->job_ids[which], id, sizeof *self->job_ids);
    job->document = self->job_documents[which];
    job->run_id = self->id;
    job->created_ms = self->run.created_ms;
    job->host = self->run.host;
    job->case_hash = case_names[which];
    job->verdict = !below(10) ? KV_SKIP : below(40) < failures_in_40[which] ? KV_FAIL : KV_PASS;
    if (which == CASES - 1 && *job->host == 'l' && night > 9)
        job->verdict = KV_FAIL;
    job->seed = below(2);
    int build = night / nights_per_build - !below(4);
    job->backend_hash = builds[MAX(0, build)];
    job->labels = &drivers[below(6) ? *job->host == 'l' : 0];
    job->label_count = 1;
    job->ns[KV_KERNEL_NS] = 100000L << below(2) * below(4);
}

/* Nights have plain runs, runs with a key, or two shards. Many are retries, and times often tie. */
static void invent_push(int number) {
    push *self = &pushes[number];
    int night = below(NIGHTS);
    sprintf(self->id, "%d", number);
    sprintf(self->key, "%d", night);
    sprintf(self->document, "{\"id\":\"%d\",\"total\":3,\"counts\":{\"pass\":%d}}", number,
            below(4));
    self->run = a_run(self->id);
    self->run.document = self->document;
    self->run.created_ms = (int64_t)night * DAY_MS + below(3);
    self->run.state = below(8) ? "done" : "cancelled";
    self->run.host = below(2) ? "left" : below(2) ? "right" : "rare";
    self->run.run_key = night % 3 ? self->key : NULL;
    self->run.shard_count = night % 3;
    self->run.shard_index = night % 3 == 2 && below(2);
    for (int which = 0; which < CASES; which++)
        invent_job(self, which, night);
}

static bool import_push(kv_db *db, const push *self, kv_error *error) {
    bool fresh, stored = kv_db_announce_run(db, &self->run, error);
    for (int which = 0; stored && which < CASES; which++)
        stored = kv_db_import_job(db, &self->jobs[which], &fresh, error);
    return stored && kv_db_import_run(db, &self->run, &fresh, error);
}

/* Some come twice. */
static bool import_shuffled(kv_db *db, void *context, kv_error *error) {
    (void)context;
    int order[PUSHES] = {0};
    for (int i = 0; i < PUSHES; i++) {
        int place = below(i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    for (int i = 0; i < PUSHES; i++)
        if (!import_push(db, &pushes[order[i]], error) ||
            (!below(5) && !import_push(db, &pushes[order[below(i + 1)]], error)))
            return false;
    return true;
}

static void note_change(void *changes, int kind, const char *item) {
    json_array_append_new(changes, json_pack("[ss]", kv_change_kinds[kind], item));
}

/* Adds to each of the runs. */
static bool add_changes(kv_db *db, void *runs, kv_error *error) {
    const char *id;
    json_t *run;
    json_object_foreach(runs, id, run) {
        char previous[KV_UUID_SIZE];
        json_t *changes = json_array();
        json_object_set_new(run, "changes", changes);
        if (!kv_db_previous_run(db, id, previous, error) ||
            !kv_db_changes(db, id, previous, true, note_change, changes, error))
            return false;
        json_object_set_new(run, "previous", json_string(previous));
    }
    return true;
}

/* Lists themselves go by arrival, so this gives an object. */
static json_t *by_member(kv_list *list, kv_filter filter, const char *key) {
    json_t *items = list_all(list, filter, 1000), *keyed = json_object(), *item;
    size_t index;
    json_array_foreach(items, index, item) {
        json_object_set(keyed, json_string_value(json_object_get(item, key)), item);
    }
    json_decref(items);
    return keyed;
}

static json_t *answers(void) {
    json_t *runs = by_member(kv_db_list_runs, (kv_filter){0}, "id");
    must_read(add_changes, runs);
    kv_filter groups = {.group_keys = {"day", "host"}, .group_key_count = 2};
    return json_pack("{so so so so so}", "runs", runs, "cases",
                     by_member(kv_db_list_cases, (kv_filter){0}, "case"), "a host's cases",
                     by_member(kv_db_list_cases, (kv_filter){.host = "left"}, "case"), "jobs",
                     by_member(kv_db_list_jobs, (kv_filter){0}, "summary"), "counts",
                     list_all(kv_db_list_counts, groups, 1000));
}

static json_t *answers_after_a_shuffle(void) {
    close_store();
    unlink(db_path);
    open_store();
    must_write(import_shuffled, NULL);
    return answers();
}

static void invent_farm(int farm) {
    random_state = farm;
    nights_per_build = 3 + farm % 3 * 4;
    for (int number = 0; number < PUSHES; number++)
        invent_push(number);
}

Test(arrival, its_order_changes_no_answer) {
    for (int farm = 0; farm < FARMS; farm += sample_step()) {
        invent_farm(farm);
        json_t *first = answers_after_a_shuffle();
        cr_assert_eq(json_object_size(json_object_get(first, "cases")), CASES);
        for (int order = 1; order < ORDERS; order++) {
            json_t *other = answers_after_a_shuffle(), *answer;
            const char *name;
            json_object_foreach(first, name, answer) {
                cr_assert(json_equal(answer, json_object_get(other, name)), "farm %d: %s", farm,
                          name);
            }
            json_decref(other);
        }
        json_decref(first);
    }
}

static bool expire_and_work_out(kv_db *db, void *context, kv_error *error) {
    (void)context;
    for (kv_expiry expiry = {INT64_MAX, true}; expiry.more;)
        kv_db_expire(db, &expiry, error);
    kv_cases_work_out(db, kv_db_query(db, "SELECT seq FROM cases", ""));
    return kv_db_ok(db, error);
}

Test(arrival, what_outlives_the_jobs_gives_the_same_cases) {
    static const char *const kept[] = {"status", "since", "recent", "hosts"};
    for (int farm = 0; farm < FARMS; farm += sample_step()) {
        invent_farm(farm);
        json_t *before = answers_after_a_shuffle(), *item;
        must_write(expire_and_work_out, NULL);
        json_t *after = by_member(kv_db_list_cases, (kv_filter){0}, "case");
        const char *name;
        json_object_foreach(json_object_get(before, "cases"), name, item) {
            for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
                cr_expect(json_equal(json_object_get(item, kept[i]),
                                     json_object_get(json_object_get(after, name), kept[i])),
                          "farm %d, %s: %s", farm, name, kept[i]);
        }
        json_decref(before);
        json_decref(after);
    }
}

static void put_verdict(int number, kv_verdict verdict) {
    kv_job_record job = a_job(number);
    job.verdict = verdict;
    put_job(job);
}

static void expect_since(int number) {
    char expected[96];
    sprintf(expected, "[{'job':'%d','at':'%s'}]", number, kv_time_format(1000 + number).text);
    expect_members(kv_db_list_cases, (kv_filter){0}, "since", expected);
}

Test(arrival, a_late_pass_moves_the_start_of_a_long_streak_and_fixes_nothing) {
    for (int number = 10; number < 70; number += 2)
        put_verdict(number, KV_FAIL);
    put_verdict(5, KV_FAIL);
    expect_since(5);
    put_verdict(13, KV_PASS);
    expect_since(14);
    expect_members(kv_db_list_cases, (kv_filter){0}, "status", "['failing']");
}

Test(arrival, a_clock_that_is_far_ahead_hides_no_later_failure) {
    kv_job_record ahead = a_job(1), failure = a_job(2);
    ahead.created_ms = kv_now_ms() + 365LL * DAY_MS;
    put_job(ahead);
    failure.created_ms = kv_now_ms();
    failure.verdict = KV_FAIL;
    put_job(failure);
    expect_members(kv_db_list_cases, (kv_filter){0}, "status", "['failing']");
}

static bool expire_and_count(kv_db *db, void *count, kv_error *error) {
    kv_db_expire(db, &(kv_expiry){.before_ms = 2000}, error);
    *(int64_t *)count = kv_db_integer(db, "SELECT count(*) FROM observations", "");
    return kv_db_ok(db, error);
}

Test(arrival, a_streak_outlives_its_jobs_in_a_few_rows) {
    for (int number = 0; number < 60; number++)
        put_verdict(number, number < 10 ? KV_PASS : KV_FAIL);
    int64_t kept;
    must_write(expire_and_count, &kept);
    cr_expect_eq(kept, KV_RECENT + 2);
    put_verdict(5000, KV_FAIL);
    expect_since(10);
}
