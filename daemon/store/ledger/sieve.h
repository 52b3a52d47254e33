/* Which entries a question is about, and how finely it tells them apart. */
#pragma once

#include "daemon/store/ledger/block.h"
#include "daemon/store/ledger/classes.h"

/* Details: what a block's entries may differ in. A rollup has merged those that differ in nothing
 * else, and its fields hold an example of each. Every block has the backend, target and outcome. */
enum {
    KV_BY_TARGET = 1,
    KV_BY_HOST = 2,
    KV_BY_KERNEL = 4,
    KV_BY_CASE = 8,
    KV_BY_DAY = 16,
    KV_BY_JOB = 32, /* only leaves have it, with all the others */
};
#define KV_ALL_DETAILS INT64_MAX

/* The other bits are the first label keys that the database met. */
enum { KV_DETAILED_KEYS = 57 };
static inline int64_t kv_detail_of_key(int64_t key_id) {
    return key_id <= KV_DETAILED_KEYS ? (int64_t)KV_BY_JOB << key_id : KV_BY_JOB;
}

typedef struct {
    kv_book book;
    kv_range ranges[KV_ENTRY_FIELDS];
    kv_classifier *classifiers[KV_ENTRY_FIELDS]; /* or NULL */
    int64_t
        tested[KV_ENTRY_FIELDS]; /* the details that make a field's range and classifier apply */
    unsigned outcomes;           /* a set, which covers their withdrawals too */
    int64_t shown;               /* the details that the answer needs besides */
} kv_sieve;

/* Lets every job through. */
kv_sieve kv_sieve_new(void);
void kv_sieve_free(kv_sieve *sieve);

void kv_sieve_narrow(kv_sieve *sieve, kv_entry_field field, kv_range range, int64_t details);

/* Whether the ranges leave nothing of a zone. */
bool kv_sieve_misses(const kv_sieve *sieve, const kv_zone *zone);

/* The details that it takes to sift a zone's entries. */
int64_t kv_sieve_details(const kv_sieve *sieve, const kv_zone *zone);

/* The indexes of some of a block's entries, in rising order. */
enum { KV_BATCH = 1024 };
typedef struct {
    kv_block *block;
    int count;
    int indexes[KV_BATCH];
} kv_batch;

/* Keeps those of a batch from `first` on that pass the tests for which the block has the details.
 */
void kv_sieve_sift(const kv_sieve *sieve, kv_block *block, int64_t details, int first,
                   kv_batch *batch);

/* It may narrow the sieve, or end the search by emptying its outcomes. */
typedef void kv_batch_visitor(void *context, const kv_batch *batch);

/* Visits what passes, of a block that has all the details needed. */
void kv_sieve_visit(const kv_sieve *sieve, kv_block *block, int64_t details,
                    kv_batch_visitor *visit, void *context);
