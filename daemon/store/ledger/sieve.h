/* Which entries a question is about, and how finely it tells them apart. */
#pragma once

#include "daemon/store/ledger/block.h"
#include "daemon/store/ledger/classes.h"

/* Details: what a block's entries may differ in. A rollup has merged those that differ in nothing
 * else, and its fields hold an example of each. Databases hold these numbers. */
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

typedef struct {
    kv_book book;
    kv_range ranges[KV_ENTRY_FIELDS];
    kv_classifier *classifiers[KV_ENTRY_FIELDS]; /* or NULL */
    int64_t tested[KV_ENTRY_FIELDS]; /* the details that a field's range and classifier need */
    unsigned outcomes;               /* a set, which covers their withdrawals too */
    int64_t shown;                   /* the details that the answer needs besides */
} kv_sieve;

/* Lets every job through. */
kv_sieve kv_sieve_new(void);
void kv_sieve_free(kv_sieve *sieve);

void kv_sieve_narrow(kv_sieve *sieve, kv_entry_field field, kv_range range, int64_t details);

/* Narrows the time of creation. Whole days can be told by rollups. */
void kv_sieve_narrow_period(kv_sieve *sieve, kv_range period);

/* Whether it may turn away any of a zone's entries for this field. */
bool kv_sieve_tests(const kv_sieve *sieve, const kv_zone *zone, kv_entry_field field);

/* Whether it lets through any of these values of the field. */
bool kv_sieve_admits(const kv_sieve *sieve, kv_entry_field field, kv_range values);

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

/* Fills the batch, from `first` on, with those that pass the tests that these details allow. */
void kv_sieve_sift(const kv_sieve *sieve, kv_block *block, int64_t details, int first,
                   kv_batch *batch);

/* It may narrow the sieve, or end the search by emptying its outcomes. */
typedef void kv_batch_visitor(void *context, const kv_batch *batch);

/* Visits what passes, the last batch first, of a block that has all the details needed. */
void kv_sieve_visit(const kv_sieve *sieve, kv_block *block, int64_t details,
                    kv_batch_visitor *visit, void *context);
