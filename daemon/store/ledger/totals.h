/* Adds entries up in cells: by outcome, and by whatever else their criteria show. */
#pragma once

#include "daemon/store/ledger/criteria.h"

/* A cell's key has a class for each named field, and then its day and outcome. What isn't shown is
 * 0. */
static inline int kv_cell_day(const kv_key *cell) {
    return cell->parts[KV_NAMED_FIELDS] / KV_OUTCOMES;
}

/* Its class for a named field, or its day for KV_AT_CREATED. */
static inline int kv_cell_number(const kv_key *cell, kv_entry_field field) {
    return field == KV_AT_CREATED ? kv_cell_day(cell) : cell->parts[field];
}

static inline int kv_cell_outcome(const kv_key *cell) {
    return cell->parts[KV_NAMED_FIELDS] % KV_OUTCOMES;
}

typedef struct {
    int64_t jobs;
    int32_t examples[KV_NAMED_FIELDS]; /* the rows that its first entry names */
} kv_sum;

/* Start from zeros, with a db and criteria. A named field is told apart if it has a classifier. */
typedef struct {
    kv_db *db;
    kv_criteria *criteria;
    int most; /* with more cells than this, unless it is 0, the search is given up */
    kv_numbering cells;
    kv_sum *sums; /* by cell */
    int64_t entry_count;
} kv_totals;

kv_batch_visitor kv_totals_add;
void kv_totals_free(kv_totals *totals);
