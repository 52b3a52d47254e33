#include "daemon/store/codes.h"

#include <string.h>
#include <xxhash.h>

/* A job's states come first, in the order of their outcomes. */
const char *const kv_state_names[KV_STATE_END] = {
    "queued", "running", "awaiting_upload", "cancelled", "done", "open", "incomplete"};

const char *const kv_case_status_names[KV_STATUS_END] = {"passing", "failing", "flaky",
                                                         "intermittent"};

int kv_row_outcome(const char *state, kv_verdict verdict) {
    for (int outcome = 0; outcome < KV_ROW_PASS; outcome++)
        if (strcmp(state, kv_state_names[outcome]) == 0)
            return outcome;
    return verdict == KV_NO_VERDICT ? KV_ROW_ERROR : KV_ROW_PASS + (int)verdict - KV_PASS;
}

const char *kv_row_state(int outcome) {
    return kv_state_names[outcome < KV_ROW_PASS ? outcome : KV_DONE];
}

kv_verdict kv_row_verdict(int outcome) {
    return outcome < KV_ROW_PASS ? KV_NO_VERDICT : (kv_verdict)(KV_PASS + outcome - KV_ROW_PASS);
}

int64_t kv_case_number(const char *case_hash) {
    int64_t number = (int64_t)(XXH3_64bits(case_hash, strlen(case_hash)) >> 1);
    return number ? number : 1;
}

uint32_t kv_code_number(const char *hash_or_null) {
    size_t length = hash_or_null ? strlen(hash_or_null) : 0;
    return length ? (uint32_t)XXH3_64bits(hash_or_null, length) | 1 : 0;
}

const char *const kv_clock_names[KV_CLOCK_END] = {"kernel_ns", "device_ns", "median_ns"};

kv_clock kv_best_clock(const int64_t ns[KV_CLOCK_END], const int64_t other_ns[KV_CLOCK_END]) {
    kv_clock clock = KV_MEDIAN_NS;
    while (clock > KV_KERNEL_NS && (ns[clock] <= 0 || other_ns[clock] <= 0))
        clock--;
    return clock;
}
