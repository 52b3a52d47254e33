/* Details: what a block's entries may differ in. A rollup has merged those that differ in nothing
 * else, and its fields hold an example of each. Databases hold these numbers. */
#pragma once

#include <stdint.h>

enum {
    KV_BY_OUTCOME = 1, /* every block has it */
    KV_BY_OP = 2,
    KV_BY_DTYPE = 4,
    KV_BY_TARGET = 8, /* and backend */
    KV_BY_HOST = 16,
    KV_BY_DAY = 32,
    KV_BY_JOB = 64, /* leaves and slices have it, with all the others */
};
#define KV_ALL_DETAILS INT64_MAX

/* The other bits are the first label keys that the database met. */
enum { KV_DETAILED_KEYS = 56 };
static inline int64_t kv_detail_of_key(int64_t key_id) {
    return key_id <= KV_DETAILED_KEYS ? (int64_t)KV_BY_JOB << key_id : KV_BY_JOB;
}
