/* The Nth allocation or write inside SQLite fails, for each N in turn. */
#include "tests/unit/store/fixture.h"

#include "daemon/store/db.h"

#include <errno.h>
#include <stdatomic.h>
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

/* Each job is stored and counted exactly when its write says so. */
static void write_until_none_fails(void) {
    int stored = 1, refused = 0;
    put_job(a_job(0));
    for (int nth = 1; countdown == 0; nth++) {
        kv_job_record job = a_job(nth);
        job.labels = &(kv_label){"n", job.id};
        job.label_count = 1;
        kv_error error;
        countdown = nth;
        bool written = kv_store_write_now(store, put_job_work, &job, &error);
        cr_assert(written || error.kind == KV_UNAVAILABLE, "%d: %s", nth, error.detail);
        *(written ? &stored : &refused) += 1;
    }
    countdown = 0;
    cr_expect_gt(refused, 10);
    cr_expect_eq(count_of(kv_db_list_jobs, (kv_filter){0}), stored);
    cr_expect_eq(
        count_of(kv_db_list_counts, (kv_filter){.group_keys = {"label:n"}, .group_key_count = 1}),
        stored);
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
