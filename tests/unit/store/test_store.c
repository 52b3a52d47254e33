#include "tests/unit/store/fixture.h"

#include "daemon/base/memory.h"
#include "daemon/store/sql/db.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

TestSuite(store, .init = start_store, .fini = remove_store);

typedef struct {
    kv_job_record job;
    bool fails;
    int reported_as; /* its place among the reports, from 1; negative for an error */
} queued_write;

static bool write_then_maybe_fail(kv_db *db, void *context, kv_error *error) {
    queued_write *write = context;
    return kv_db_put_job(db, &write->job, error) &&
           (!write->fails || kv_fail(error, KV_CONFLICT, "on purpose"));
}

static void note_report(void *context, const kv_error *error) {
    static int reports;
    reports++;
    ((queued_write *)context)->reported_as = error ? -reports : reports;
}

static bool wait_at_gate(kv_db *db, void *gate, kv_error *error) {
    uv_sem_wait(gate);
    uv_sem_post(gate);
    return kv_db_ok(db, error);
}

static void ignore_report(void *context, const kv_error *error) {
    (void)context;
    (void)error;
}

Test(store, a_failed_write_leaves_its_group_alone) {
    uv_sem_t gate;
    uv_sem_init(&gate, 0);
    kv_store_write(store, wait_at_gate, ignore_report, &gate);
    queued_write writes[6];
    for (int i = 0; i < 6; i++) {
        writes[i] = (queued_write){a_job(i), .fails = i % 3 == 1};
        kv_store_write(store, write_then_maybe_fail, note_report, &writes[i]);
    }
    uv_sem_post(&gate);
    close_store();
    for (int i = 0; i < 6; i++)
        cr_expect_eq(writes[i].reported_as, writes[i].fails ? -(i + 1) : i + 1);
    open_store();
    expect_members(kv_db_list_jobs, (kv_filter){0}, "id", "[5,3,2,0]");
    expect_members(kv_db_list_counts, (kv_filter){0}, "pass", "[4]");
}

static bool put_failures_in_turn(kv_db *db, void *context, kv_error *error) {
    (void)context;
    static const char cases[] = "aaabab", verdicts[] = "PFFPFF";
    for (int n = 0; cases[n]; n++) {
        kv_job_record job = a_job(n);
        job.case_hash = cases[n] == 'a' ? "a" : "b";
        job.verdict = verdicts[n] == 'P' ? KV_PASS : KV_FAIL;
        kv_db_put_job(db, &job, error);
    }
    return kv_db_ok(db, error);
}

Test(store, a_case_has_each_job_of_a_group) {
    must_write(put_failures_in_turn, NULL);
    expect_members(kv_db_list_cases, (kv_filter){.statuses = 1 << KV_FAILING}, "recent",
                   "[['pass','fail'],['pass','fail','fail','fail']]");
    expect_members(kv_db_list_cases, (kv_filter){.case_hash = "a", .from_ms = 1004}, "since",
                   "[{'job':'1','at':'1970-01-01T00:00:01.001Z'}]");
}

Test(store, days_may_lie_thousands_of_years_apart) {
    for (int n = 0; n < 2; n++) {
        kv_job_record job = a_job(n);
        job.created_ms = n * INT64_C(253402300799999);
        put_job(job);
    }
    kv_filter by_day = {.group_keys = {"day"}, .group_key_count = 1};
    expect_members(kv_db_list_counts, by_day, "day", "['1970-01-01','9999-12-31']");
    json_t *in_one_page = list_all(kv_db_list_counts, by_day, 100000);
    cr_expect_eq(json_array_size(in_one_page), 2);
    json_decref(in_one_page);
}

Test(store, a_final_job_stays_as_it_is) {
    kv_job_record job = a_job(1);
    put_job(job);
    job.verdict = KV_FAIL;
    put_job(job);
    job.state = "running";
    put_job(job);
    expect_members(kv_db_list_counts, (kv_filter){0}, "pass", "[1]");
    cr_expect_eq(count_of(kv_db_list_jobs, (kv_filter){.verdicts = 1 << KV_PASS}), 1);
}

static void note_unfinished(void *text, const kv_unfinished *record) {
    sprintf(strchr(text, '\0'), "%s %s %s %s;", record->id, record->state,
            record->request ? record->request : "-", record->run_id ? record->run_id : "-");
}

static bool read_unfinished(kv_db *db, void *text, kv_error *error) {
    return kv_db_unfinished_runs(db, note_unfinished, text, error) &&
           kv_db_unfinished_jobs(db, note_unfinished, text, error);
}

Test(store, what_is_unfinished_is_there_after_a_restart) {
    kv_run_record run = a_run("r");
    run.state = "running";
    run.request = "suite";
    put_run(run);
    for (int i = 0; i < 2; i++) {
        kv_job_record job = a_job(i);
        job.run_id = "r";
        job.state = "queued";
        put_job(job);
        job.state = i ? "running" : "done";
        put_job(job);
    }
    close_store();
    open_store();
    char text[128] = "";
    must_read(read_unfinished, text);
    cr_expect_str_eq(text, "r running suite -;1 running - r;");
}

typedef struct {
    const char *fingerprint, *id;
    char owner[KV_UUID_SIZE];
} claim;

static bool claim_key(kv_db *db, void *context, kv_error *error) {
    claim *self = context;
    return kv_db_claim_key(db, "key", self->fingerprint, self->id, self->owner, error);
}

Test(store, a_key_has_one_owner_and_one_body) {
    claim first = {"body", "1", ""}, again = {"body", "2", ""}, other = {"other", "3", ""};
    kv_error error;
    must_write(claim_key, &first);
    must_write(claim_key, &again);
    cr_expect_str_eq(again.owner, "1");
    cr_expect(!kv_store_write_now(store, claim_key, &other, &error) && error.kind == KV_INVALID);
}

static bool run_sql(kv_db *db, void *sql, kv_error *error) {
    kv_db_run(db, sql, "");
    return kv_db_ok(db, error);
}

Test(store, a_full_database_refuses_writes_serves_reads_and_recovers) {
    put_job(a_job(1));
    must_write(run_sql, "PRAGMA incremental_vacuum");
    must_write(run_sql, "PRAGMA max_page_count = 1");
    kv_job_record large = a_job(2);
    char document[20000];
    snprintf(document, sizeof document, "{\"id\":2%*s}", 19000, "");
    large.document = document;
    kv_error error;
    cr_expect(!kv_store_write_now(store, put_job_work, &large, &error));
    cr_expect_eq(error.kind, KV_UNAVAILABLE);
    expect_members(kv_db_list_jobs, (kv_filter){0}, "id", "[1]");
    must_write(run_sql, "PRAGMA max_page_count = 100000");
    put_job(large);
    expect_members(kv_db_list_counts, (kv_filter){0}, "pass", "[2]");
}

Test(store, the_log_is_copied_and_starts_over_under_steady_writes) {
    enum { JOBS = 150, BYTES = 400000, LONGEST_LOG = 36 << 20 };
    char *document = kv_format("{%*s}", BYTES, ""), *log = kv_format("%s-wal", db_path);
    struct stat status;
    for (int n = 0; n < JOBS; n++) {
        kv_job_record job = a_job(n);
        job.document = document;
        put_job(job);
        cr_assert(stat(log, &status) == 0 && status.st_size < LONGEST_LOG);
    }
    close_store();
    open_store();
    cr_expect_eq(count_of(kv_db_list_jobs, (kv_filter){0}), JOBS);
    free(document);
    free(log);
}

static size_t read_file(char **bytes) {
    FILE *file = fopen(db_path, "rb");
    *bytes = malloc(1 << 20);
    size_t size = fread(*bytes, 1, 1 << 20, file);
    fclose(file);
    return size;
}

static void expect_refusal(const char *cause) {
    char *before, *after;
    kv_error error;
    size_t size = read_file(&before);
    cr_assert_null(kv_store_open(&loop, db_path, &error));
    cr_expect(strstr(error.detail, cause), "%s", error.detail);
    cr_expect(read_file(&after) == size && memcmp(before, after, size) == 0);
    free(before);
    free(after);
}

Test(store, a_database_in_use_is_refused) {
    expect_refusal("in use");
}

Test(store, a_newer_database_is_refused) {
    must_write(run_sql, "PRAGMA user_version = 999");
    close_store();
    expect_refusal("newer");
}

Test(store, another_programs_database_is_refused) {
    must_write(run_sql, "PRAGMA application_id = 0");
    close_store();
    expect_refusal("another program");
}

static void overwrite(long offset) {
    FILE *file = fopen(db_path, "r+b");
    fseek(file, offset, SEEK_SET);
    fprintf(file, "%4096s", "");
    fclose(file);
}

Test(store, a_damaged_database_is_refused) {
    close_store();
    overwrite(10L * 4096);
    expect_refusal("damaged");
    overwrite(0);
    expect_refusal("damaged");
}
