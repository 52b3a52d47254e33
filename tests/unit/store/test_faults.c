/* The Nth allocation or write inside SQLite fails, for each N in turn. */
#include "tests/unit/store/fixture.h"

#include "daemon/store/ledger/tree.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_int countdown; /* the call that brings it to 0 fails */
static sqlite3_mem_methods real_memory;

static bool is_due(void) {
    return countdown > 0 && --countdown == 0;
}

static void *failing_malloc(int size) {
    return is_due() ? NULL : real_memory.xMalloc(size);
}

static void *failing_realloc(void *memory, int size) {
    return is_due() ? NULL : real_memory.xRealloc(memory, size);
}

static void start_with_failing_memory(void) {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real_memory);
    sqlite3_mem_methods failing = real_memory;
    failing.xMalloc = failing_malloc;
    failing.xRealloc = failing_realloc;
    cr_assert_eq(sqlite3_config(SQLITE_CONFIG_MALLOC, &failing), SQLITE_OK);
    start_store();
}

static ssize_t failing_write(int descriptor, const void *bytes, size_t size, off_t offset) {
    if (!is_due())
        return pwrite(descriptor, bytes, size, offset);
    errno = ENOSPC;
    return -1;
}

static void start_with_failing_disk(void) {
    start_store();
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    cr_assert_eq(vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)failing_write), 0);
}

static bool check_integrity(kv_db *db, void *context, kv_error *error) {
    *(bool *)context =
        kv_db_integer(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check", "");
    return kv_db_ok(db, error);
}

enum { LEAF_ENTRIES = 2 };

static bool put_earlier_jobs(kv_db *db, void *count, kv_error *error) {
    db->leaf_entries = LEAF_ENTRIES;
    for (int n = 1; n <= *(int *)count; n++) {
        kv_job_record job = a_job(-n);
        kv_db_put_job(db, &job, error);
    }
    return kv_db_ok(db, error);
}

static bool put_job_and_views(kv_db *db, void *job, kv_error *error) {
    kv_db_put_job(db, job, error);
    complete_views(db);
    return kv_db_ok(db, error);
}

/* Each job is stored and counted exactly when its write says so. The first completes a segment of
 * the ledger. */
static void write_until_none_fails(void) {
    int earlier = KV_SEGMENT_LEAVES * LEAF_ENTRIES - 1, stored = 0, refused = 0;
    must_write(put_earlier_jobs, &earlier);
    for (int nth = 1; countdown == 0; nth++) {
        kv_job_record job = a_job(nth);
        job.labels = &(kv_label){"n", job.id};
        job.label_count = 1;
        kv_error error;
        countdown = nth;
        bool written = kv_store_write_now(store, put_job_and_views, &job, &error);
        cr_assert(written || error.kind == KV_UNAVAILABLE, "%d: %s", nth, error.detail);
        *(written ? &stored : &refused) += 1;
    }
    countdown = 0;
    cr_expect_gt(refused, 10);
    cr_expect_eq(count_of(kv_db_list_jobs, (kv_filter){0}), earlier + stored);
    cr_expect_eq(
        count_of(kv_db_list_counts, (kv_filter){.group_keys = {"label:n"}, .group_key_count = 1}),
        1 + stored);
    bool sound;
    must_read(check_integrity, &sound);
    cr_expect(sound);
}

Test(faults, nth_allocation, .init = start_with_failing_memory, .fini = remove_store) {
    write_until_none_fails();
}

Test(faults, nth_write, .init = start_with_failing_disk, .fini = remove_store) {
    write_until_none_fails();
}

typedef struct {
    kv_list *list;
    kv_filter filter;
    int items;
} question;

static void count_item(void *items, const char *item) {
    *(int *)items += *item == '{';
}

static bool ask(kv_db *db, void *context, kv_error *error) {
    question *self = context;
    self->items = 0;
    return self->list(db, &self->filter,
                      &(kv_page){10, .visit = count_item, .context = &self->items}, error);
}

Test(faults, nth_allocation_of_a_read, .init = start_with_failing_memory, .fini = remove_store) {
    kv_job_record job = a_job(1);
    job.run_id = "r";
    put_job(job);
    put_run(a_run("r"));
    kv_filter filter = {.op = "exp", .host = "node"}, groups = filter;
    groups.group_keys[groups.group_key_count++] = "host";
    question questions[] = {{kv_db_list_jobs, filter, 0},
                            {kv_db_list_runs, filter, 0},
                            {kv_db_list_cases, filter, 0},
                            {kv_db_list_counts, groups, 0}};
    for (question *each = questions; each < questions + 4; each++, countdown = 0)
        for (int nth = 1; countdown == 0; nth++) {
            kv_error error;
            countdown = nth;
            bool read = kv_store_read_now(store, ask, each, &error);
            cr_assert(read ? each->items == 1 : error.kind == KV_UNAVAILABLE, "%d", nth);
        }
}
