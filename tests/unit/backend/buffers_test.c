#include "daemon/backend/buffers.h"

#include <criterion/criterion.h>
#include <unistd.h>

static const uint64_t mib = 1 << 20;
static kv_bank_pool *pool;

static void open_pool(void) {
    pool = kv_bank_pool_new();
}

static void close_pool(void) {
    kv_bank_pool_free(pool);
}

TestSuite(buffers, .init = open_pool, .fini = close_pool);

static kv_bank *take(const void *sharer, uint64_t first, uint64_t second) {
    kv_error error;
    uint64_t bytes[] = {first, second};
    kv_bank *bank = kv_bank_take(pool, sharer, bytes, 2);
    cr_assert(kv_bank_fit(pool, bank, bytes, 2, &error), "%s", error.detail);
    return bank;
}

/* Tells one mapping from another. */
static uint64_t first_serial(const void *sharer, uint64_t first, uint64_t second) {
    kv_bank *bank = take(sharer, first, second);
    uint64_t serial = bank->buffers[0].serial;
    kv_bank_give_back(pool, bank);
    return serial;
}

Test(buffers, are_reused_by_a_job_that_fits) {
    uint64_t serial = first_serial(NULL, 40 * mib, 40 * mib);
    cr_expect_eq(first_serial(NULL, 0, 100), serial);
    cr_expect_eq(first_serial(NULL, 40 * mib, 39 * mib), serial);
}

Test(buffers, a_small_job_leaves_the_large_bank_for_a_large_one) {
    kv_bank *large = take(NULL, 4 * mib, 4 * mib), *small = take(NULL, 100, 100);
    uint64_t serial = small->buffers[0].serial;
    kv_bank_give_back(pool, small);
    kv_bank_give_back(pool, large);
    cr_expect_eq(first_serial(NULL, 100, 100), serial);
}

Test(buffers, unused_memory_goes_before_the_peak_rises) {
    uint64_t idle = first_serial(&mib, 40 * mib, 0);
    first_serial(NULL, 100 * mib, 0);
    kv_bank *bank = take(NULL, 1, 100 * mib);
    cr_expect_lt(bank->buffers[0].bytes, mib);
    kv_bank_give_back(pool, bank);
    cr_expect_neq(first_serial(&mib, 40 * mib, 0), idle);
}

Test(buffers, very_large_ones_are_not_kept) {
    uint64_t serial = first_serial(NULL, 200 * mib, 200 * mib);
    cr_expect_neq(first_serial(NULL, 200 * mib, 200 * mib), serial);
}

Test(buffers, shared_ones_are_sealed_and_stay_with_their_plugin) {
    kv_bank *bank = take(&mib, 1, 1);
    uint64_t serial = bank->buffers[0].serial;
    cr_expect_neq(ftruncate(bank->buffers[0].fd, 0), 0);
    kv_bank_give_back(pool, bank);
    cr_expect_neq(first_serial(&pool, 1, 1), serial);
    cr_expect_neq(first_serial(NULL, 1, 1), serial);
}

Test(buffers, an_impossible_size_is_an_error) {
    kv_error error;
    kv_bank *bank = take(NULL, 1, 1);
    cr_expect_not(kv_bank_fit(pool, bank, (uint64_t[]){UINT64_MAX}, 1, &error));
    cr_expect_not(kv_bank_fit(pool, bank, (uint64_t[]){UINT64_C(1) << 62}, 1, &error));
    cr_expect(strstr(error.detail, "can't map"));
    kv_bank_give_back(pool, bank);
}
