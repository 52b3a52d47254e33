/* Which entries a question is about, and how finely it tells them apart. */
#pragma once

#include "daemon/store/ledger/block.h"
#include "daemon/store/ledger/classes.h"
#include "daemon/store/ledger/details.h"

typedef struct {
    kv_book book;
    kv_range ranges[KV_ENTRY_FIELDS];
    kv_classifier *classifiers[KV_ENTRY_FIELDS]; /* or NULL */
    int64_t tested[KV_ENTRY_FIELDS]; /* the details that a field's range and classifier need */
    unsigned outcomes;               /* a set, which covers their withdrawals too */
    int64_t shown;                   /* the details that the answer needs besides */
} kv_criteria;

/* Lets every job through. */
kv_criteria kv_criteria_new(void);
void kv_criteria_free(kv_criteria *criteria);

void kv_criteria_narrow(kv_criteria *criteria, kv_entry_field field, kv_range range,
                        int64_t details);

/* Narrows the time of creation. Whole days can be told by rollups. */
void kv_criteria_narrow_period(kv_criteria *criteria, kv_range period);

/* Whether they may turn away any of a zone's entries for this field. */
bool kv_criteria_tests(const kv_criteria *criteria, const kv_zone *zone, kv_entry_field field);

/* Whether they let through any of these values of the field. */
bool kv_criteria_admits(const kv_criteria *criteria, kv_entry_field field, kv_range values);

/* Whether the ranges leave nothing of a zone. */
bool kv_criteria_misses(const kv_criteria *criteria, const kv_zone *zone);

/* The details that it takes to select among a zone's entries. */
int64_t kv_criteria_details(const kv_criteria *criteria, const kv_zone *zone);

/* The indexes of some of a block's entries, in rising order. */
enum { KV_BATCH = 1024 };
typedef struct {
    kv_block *block;
    int count;
    int indexes[KV_BATCH];
} kv_batch;

/* Fills the batch, from `first` on, with those that pass the tests that these details allow. */
void kv_criteria_select(const kv_criteria *criteria, kv_block *block, int64_t details, int first,
                        kv_batch *batch);

/* It may narrow the criteria, or end the search by emptying their outcomes. */
typedef void kv_batch_visitor(void *context, const kv_batch *batch);

/* Visits what passes, the last batch first, of a block that has all the details needed. */
void kv_criteria_visit(const kv_criteria *criteria, kv_block *block, int64_t details,
                       kv_batch_visitor *visit, void *context);
