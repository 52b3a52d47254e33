/* Adds entries up by outcome, and by whatever else their sieve shows. */
#pragma once

#include "daemon/store/ledger/sieve.h"

/* What isn't shown is 0. */
typedef struct {
    int32_t classes[KV_NAMED_FIELDS];
    int32_t day;
    int64_t case_number, outcome;
} kv_cell_key;

typedef struct {
    kv_cell_key key;
    int64_t jobs;
} kv_cell;

/* Start from zeros, with a db and a sieve. A named field is told apart if it has a classifier. */
typedef struct {
    kv_db *db;
    kv_sieve *sieve;
    int most; /* with more cells than this, unless it is 0, the search is given up */
    kv_cell *cells;
    int count;
    int32_t *slots; /* a hash table of cells, numbered from 1 */
    int slot_bits;
} kv_tally;

kv_batch_visitor kv_tally_add;
void kv_tally_free(kv_tally *tally);
