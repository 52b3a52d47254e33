/* Slowdowns as the store keeps them, whatever the order of arrival and whatever has expired. */
#include "daemon/store/rulings.h"
#include "daemon/store/sql/db.h"
#include "tests/unit/store/fixture.h"

TestSuite(times, .init = start_store, .fini = remove_store);

static kv_job_record timed_job(int night, int microseconds) {
    kv_job_record job = a_job(night);
    job.ns[KV_KERNEL_NS] = microseconds * 1000L;
    return job;
}

static void put_nights(int first, int end, int microseconds) {
    for (int night = first; night < end; night++)
        put_job(timed_job(night, microseconds));
}

/* The only slowdown's first slow job, the one before it, and both times; or "" for none. */
static void expect_slowdown(const char *expected) {
    json_t *items = list_all(kv_db_list_slowdowns, (kv_filter){0}, 10);
    const char *first = "", *before = "";
    int usual = 0, slow = 0;
    char text[100] = "";
    if (json_unpack(items, "[{s{ss}s{ss}sisi}!]", "first_slow", "job", &first, "last_fast", "job",
                    &before, "usual_ns", &usual, "slow_ns", &slow) == 0)
        snprintf(text, sizeof text, "%s after %s: %d to %d", first, before, usual / 1000,
                 slow / 1000);
    cr_expect_eq(json_array_size(items), *expected ? 1 : 0);
    cr_expect_str_eq(text, expected, "%s, not %s", text, expected);
    json_decref(items);
}

Test(times, the_order_of_arrival_does_not_matter) {
    for (int i = 0; i < 40; i++) {
        int night = i * 17 % 40;
        put_job(timed_job(night, night < 25 ? 100 : 150));
    }
    expect_slowdown("25 after 24: 100 to 150");
}

Test(times, failures_and_other_processors_and_clocks_are_no_part_of_a_series) {
    put_nights(0, 10, 100);
    for (int night = 10; night < 22; night++) {
        kv_job_record job = timed_job(night, 300);
        job.verdict = night < 14 ? KV_FAIL : KV_PASS;
        job.cpu = night >= 14 && night < 18 ? "older" : NULL;
        job.ns[KV_DEVICE_NS] = night >= 18 ? 200000 : 0;
        put_job(job);
        expect_slowdown("");
    }
    put_nights(22, 25, 300);
    expect_slowdown("22 after 9: 100 to 300");
}

static void put_attempt(const char *id, int night, int microseconds) {
    kv_job_record job = timed_job(night, microseconds);
    kv_run_record run = a_run(id);
    run.run_key = "night";
    run.created_ms = job.created_ms;
    job.run_id = id;
    put_job(job);
    put_run(run);
}

Test(times, a_replaced_attempt_takes_its_time_with_it) {
    put_nights(0, 10, 100);
    put_nights(11, 13, 200);
    put_attempt("first", 10, 200);
    expect_slowdown("10 after 9: 100 to 200");
    put_attempt("second", 13, 100);
    expect_slowdown("");
}

static bool expire(kv_db *db, void *expiry, kv_error *error) {
    return kv_db_expire(db, expiry, error);
}

static bool count_times(kv_db *db, void *count, kv_error *error) {
    *(int64_t *)count = kv_db_integer(db, "SELECT count(*) FROM times", "");
    return kv_db_ok(db, error);
}

Test(times, a_slowdown_outlives_its_jobs_in_bounded_space) {
    put_nights(0, 20, 100);
    put_nights(20, 80, 150);
    must_write(expire, &(kv_expiry){.before_ms = INT64_MAX});
    int64_t kept;
    must_read(count_times, &kept);
    cr_expect_eq(kept, 35);
    put_nights(80, 81, 150);
    expect_slowdown("20 after 19: 100 to 150");
    put_nights(81, 84, 100);
    expect_slowdown("");
}

static bool import_ruling(kv_db *db, void *ruling, kv_error *error) {
    return kv_db_import_ruling(db, ruling, &(bool){0}, error);
}

Test(times, an_acceptance_makes_the_slow_time_usual_until_it_is_withdrawn) {
    kv_ruling_record ruling = {KV_ACCEPTANCE, "a", "{\"op\":\"exp\"}",
                               .created_ms = a_job(14).created_ms};
    put_nights(0, 10, 100);
    put_nights(10, 15, 150);
    must_write(import_ruling, &ruling);
    expect_slowdown("");
    put_nights(15, 20, 150);
    expect_slowdown("");
    put_nights(20, 23, 200);
    expect_slowdown("20 after 19: 150 to 200");
    ruling.withdrawn = true;
    must_write(import_ruling, &ruling);
    expect_slowdown("10 after 9: 100 to 200");
}
