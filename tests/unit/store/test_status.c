/* What a case's history comes to. A story is a series of jobs, an hour apart, such as "Pa1 Fb2":
 * the verdict, the host, and the build or 0 for an unknown one. Any of these may follow: s and a
 * seed, r and a run, d and a driver, n and a night's label, c and a commit, + and a wait in weeks.
 */
#include "tests/unit/store/fixture.h"

#include "daemon/store/sql/db.h"

#include <stdio.h>
#include <string.h>

TestSuite(status, .init = start_store, .fini = remove_store);

enum { HOUR_MS = 3600000, WEEK_HOURS = 7 * 24 };

static char backend[16];

static int digit_after(const char *word, char letter) {
    const char *found = strchr(word + 3, letter);
    return found ? found[1] - '0' : 0;
}

static void put_word(kv_db *db, const char *word, int number, int hour) {
    static const char *const digits[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
    static const char *const keys[] = {"driver", "night", "commit"};
    char id[32], run[32], host[] = {word[1], 0}, hash[] = {word[2], 0};
    kv_label labels[3];
    kv_job_record job = a_job(number);
    sprintf(id, "%s.%d", backend, number);
    sprintf(run, "%s.%d", backend, digit_after(word, 'r'));
    job.id = id;
    job.run_id = digit_after(word, 'r') ? run : NULL;
    job.created_ms = (int64_t)hour * HOUR_MS;
    job.verdict = word[0] == 'F' ? KV_FAIL : KV_PASS;
    job.backend = backend;
    job.host = host;
    job.backend_hash = word[2] == '0' ? NULL : hash;
    job.seed = digit_after(word, 's');
    job.labels = labels;
    for (int i = 0; i < 3; i++)
        if (digit_after(word, keys[i][0]))
            labels[job.label_count++] = (kv_label){keys[i], digits[digit_after(word, keys[i][0])]};
    kv_db_put_job(db, &job, &(kv_error){0});
}

static bool put_story(kv_db *db, void *story, kv_error *error) {
    char word[16];
    int number = 0, hour = 0;
    for (int at = 0, length; sscanf((char *)story + at, "%15s%n", word, &length) == 1; at += length)
        put_word(db, word, number++, hour += 1 + WEEK_HOURS * digit_after(word, '+'));
    return kv_db_ok(db, error);
}

/* The case's item, which lasts until the next story. */
static const json_t *told(const char *story) {
    static json_t *items;
    static int serial;
    sprintf(backend, "%d", serial++);
    must_write(put_story, (void *)story);
    json_decref(items);
    items = list_all(kv_db_list_cases, (kv_filter){.backend = backend}, 10);
    return json_array_get(items, 0);
}

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

static void expect_status(const char *story, const char *expected) {
    const char *found = text_at(told(story), "status");
    cr_expect_str_eq(found, expected, "%s is %s, not %s", story, found, expected);
}

static const char *number_of(const json_t *moment) {
    const char *dot = strchr(text_at(moment, "job"), '.');
    return dot ? dot + 1 : "-";
}

/* `expected` has the number of the `since` job, and then each host with those of its last good and
 * first bad jobs. */
static void expect_onsets(const char *story, const char *expected) {
    const json_t *item = told(story), *host;
    char found[128];
    size_t i;
    sprintf(found, "%s", number_of(json_object_get(item, "since")));
    json_array_foreach(json_object_get(item, "hosts"), i, host) {
        sprintf(strchr(found, '\0'), " %s:%s,%s", text_at(host, "host"),
                number_of(json_object_get(host, "last_good")),
                number_of(json_object_get(host, "first_bad")));
    }
    cr_expect_str_eq(found, expected, "%s gives %s, not %s", story, found, expected);
}

static void expect_follows(const char *story, const char *expected) {
    const json_t *follows = json_object_get(told(story), "follows"), *value;
    const char *key;
    char found[128] = "";
    size_t i;
    json_array_foreach(json_object_get(follows, "hosts"), i, value) {
        sprintf(strchr(found, '\0'), "%s", json_string_value(value));
    }
    json_object_foreach(json_object_get(follows, "labels"), key, value) {
        sprintf(strchr(found, '\0'), " %s=%s", key, json_string_value(value));
    }
    cr_expect_str_eq(found, expected, "%s follows \"%s\", not \"%s\"", story, found, expected);
}

Test(status, follows_the_latest_verdict) {
    expect_status("Pa0", "passing");
    expect_status("Pa1s1 Pa1s2 Fa1s3", "failing");
    expect_status("Fa0 Fa0 Pa0", "passing");
}

Test(status, breaks_and_fixes_are_not_flakiness) {
    expect_status("Pa0 Fa0 Pa0", "passing");
    expect_status("Pa1 Fa2 Pa3 Fa4", "failing");
    expect_status("Pa0c1 Fa0c2 Pa0c3 Fa0c4", "failing");
    expect_status("Pa1 Fa2 Pa1 Fa2 Pa1", "passing");
    expect_status("Pa1 Fa2 Fa3 Pa4 Pa5 Fa6 Fa7 Pa8", "passing");
    expect_status("Pa1 Pb1 Fa2 Fb2 Pa3 Pb3 Fa4 Fb4 Pa5 Pb5", "passing");
}

Test(status, flaky_alternates_on_one_seed) {
    expect_status("Pa1 Fa1 Pa1", "flaky");
    expect_status("Pa0 Fa0 Pa0 Fa0", "flaky");
    expect_status("Pa1 Fa1 Pa1 Pa1s2", "flaky");
    expect_status("Pa1n1 Fa1n2 Pa1n3", "flaky");
}

Test(status, intermittent_differs_by_seed) {
    expect_status("Pa1s1 Fa1s2 Pa1s3", "intermittent");
    expect_status("Pa0s1 Fa0s2 Pa0s1 Fa0s2", "intermittent");
    expect_status("Pa1s1 Fa2s2 Pa3s3 Fa4s4 Pa5s5", "intermittent");
}

Test(status, a_flake_shows_across_builds) {
    expect_status("Pa1 Fa2 Pa3 Pa4 Fa5 Pa6", "flaky");
    expect_status("Fa1 Pa2 Fa3 Fa4 Pa5 Fa6", "flaky");
    expect_status("Pa1c1 Fa2c1 Pa3c1 Fa4c1 Pa5c1", "flaky");
    expect_status("Pa1 Fb2 Pc3 Fd4 Pe5", "flaky");
    expect_status("Pa1 Pb1 Fa2 Pb2 Pa3 Pb3 Pa4 Fb4 Pa5 Pb5", "flaky");
    expect_status("Pa1 Fa1 Pa1 Fa1 Pa2", "flaky");
}

Test(status, a_rerun_in_one_run_shows_a_flake_at_once) {
    expect_status("Fa1r1 Pa1r1", "flaky");
    expect_status("Pa0r1 Fa0r1", "flaky");
    expect_status("Fa1r1 Pa1r1 Pa2r2", "flaky");
    expect_status("Fa1r1 Fa1r1", "failing");
    expect_status("Fa1r1 Pa1r2", "passing");
    expect_status("Pa1r1s1 Fa1r1s2", "failing");
}

Test(status, a_long_streak_or_a_broken_build_settles_it) {
    expect_status("Pa1 Fa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1", "flaky");
    expect_status("Pa1 Fa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1 Pa1", "passing");
    expect_status("Fa1r1 Pa1r1 Fa2r2 Fa2r2 Fa2r2", "failing");
    expect_status("Pa1 Fa2 Pa3 Fa4 Pa5 Fa6 Fa7 Fa8", "flaky");
    expect_status("Pa1 Fa2 Pa3 Fa4 Pa5 Fa6 Fa7 Fa8 Fa9", "failing");
    expect_status("Pa1 Fb2 Pc3 Fd4 Pe5 Ff6 Fg7 Fh8 Fi9", "failing");
}

Test(status, good_hosts_settle_no_flake_until_its_host_has_left) {
    expect_status("Fa1r1 Pa1r1 Pb1 Pc1 Pd1 Pe1 Pf1 Pg1 Ph1 Pi1 Pj1 Pk1 Pl1", "flaky");
    expect_status("Fa1r1 Pa1r1 Pb1 Pc1 Pd1 Pe1 Pf1 Pg1 Ph1 Pi1 Pj1 Pk1 Pl1+3", "passing");
}

Test(status, a_failure_stands_until_its_host_or_a_later_build_passes) {
    expect_status("Fa1 Pb1 Fa1 Pb1 Fa1 Pb1", "failing");
    expect_status("Fa0 Pb0 Fa0 Pb0", "failing");
    expect_status("Fa1 Pb1 Pc1 Pd1 Pe1 Pf1 Pg1 Ph1 Pi1 Pj1 Pk1 Pl1 Pm1 Pn1 Po1 Pp1 Pq1+9",
                  "failing");
    expect_status("Pb1 Fa2 Pb1", "failing");
    expect_status("Fa1c1 Pb2c1", "failing");
    expect_status("Fa1 Pb1 Pa1", "passing");
    expect_status("Fa1 Pb2", "passing");
    expect_status("Fa1 Pb2 Pc1", "passing");
    expect_status("Fa0c1 Pb0c2", "passing");
    expect_status("Pb1 Pb2 Fa1", "failing");
}

Test(status, a_bad_board_is_no_flake) {
    expect_status("Pb1 Fa2 Pc3 Fa4 Pb5 Pc6 Fa7", "failing");
    expect_status("Fa1 Pb1 Fa1 Fb1 Fa1 Pb1", "failing");
    expect_status("Pa1d1 Fa1d2 Pa1d1", "passing");
}

Test(status, a_bad_boards_failures_date_from_its_first) {
    expect_onsets("Fa1 Pb1 Fa1 Pb1", "0 a:-,0");
    expect_onsets("Pa1 Pb1 Pb2 Fa2 Pb3 Fa3 Pb4 Pb5 Fa5", "3 a:0,3");
    expect_onsets("Pb1 Pb2 Fa2", "2 a:-,2");
}

Test(status, a_break_dates_from_its_first_failure_on_any_host) {
    expect_onsets("Pc1 Pa2 Fb3 Fc4", "2 c:1,2 b:1,2");
    expect_onsets("Pa0 Fb0 Fc0", "1 c:0,1 b:0,1");
    expect_onsets("Pa1 Fa2 Pb3 Pc4 Fa5", "4 a:3,4");
}

Test(status, a_break_shows_beside_a_bad_board) {
    expect_onsets("Fa1 Pb1 Pb2 Fa2 Fa3 Fb3", "0 b:2,4 a:-,0");
}

Test(status, failures_follow_a_host_or_a_label) {
    expect_follows("Fa1 Pb1", "a");
    expect_follows("Fa1d2 Pb1d1 Fc1d2", "ac driver=2");
    expect_follows("Pa1d1 Pb1d1 Fa1d2 Fb1d2", " driver=2");
    expect_follows("Pa1d2 Pb1d1 Fa2d2 Pb2d1", "a driver=2");
    expect_follows("Pb1 Fa2 Pc3 Fa4 Pb5", "a");
    expect_follows("Fa1d1 Pb1d1", "a");
}

Test(status, a_break_everywhere_follows_nothing) {
    expect_follows("Pa1 Pb1 Fa2 Fb2", "");
    expect_follows("Pb1 Fa2", "");
    expect_follows("Pa1 Fa1 Pa1 Fb1 Pc1", "");
    expect_follows("Fa1 Pb2", "");
    expect_follows("Pa1n1 Pa1n2 Fa1n3", "");
    expect_follows("Pa0c1 Pa0c1 Fa0c2", "");
}

static bool expire_all(kv_db *db, void *context, kv_error *error) {
    (void)context;
    return kv_db_expire(db, &(kv_expiry){.before_ms = INT64_MAX}, error) &&
           put_story(db, "Pz1+9", error);
}

Test(status, a_bad_board_outlives_its_jobs) {
    told("Pb1 Pa1 Fc1 Pc1 Fa1 Fa1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 Pb1 "
         "Pb1");
    must_write(expire_all, NULL);
    expect_members(kv_db_list_cases, (kv_filter){.host = "a"}, "since",
                   "[{'job':'0.4','at':'1970-01-01T05:00:00.000Z'}]");
    cr_expect_eq(count_of(kv_db_list_cases, (kv_filter){.host = "c"}), 0);
}
