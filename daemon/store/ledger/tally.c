#include "daemon/store/ledger/tally.h"

#include "daemon/base/memory.h"
#include "daemon/store/codes.h"

#include <stdlib.h>

/* A field at a time, which keeps each loop tight. False if a row that they name is missing. */
static bool find_keys(const kv_sieve *sieve, const kv_batch *batch, kv_key *keys) {
    const int count = batch->count, *indexes = batch->indexes;
    int signs = 0;
    kv_column column = kv_block_column(batch->block, KV_AT_OUTCOME);
    for (int i = 0; i < count; i++)
        keys[i] =
            (kv_key){{[KV_NAMED_FIELDS] = kv_column_at(column, indexes[i]) & (KV_OUTCOMES - 1)}};
    for (int field = 0; field < KV_NAMED_FIELDS; field++) {
        if (!sieve->classifiers[field])
            continue;
        column = kv_block_column(batch->block, field);
        for (int i = 0; i < count; i++)
            signs |= keys[i].parts[field] =
                kv_class_of(sieve->classifiers[field], kv_column_at(column, indexes[i]));
    }
    if (sieve->shown & KV_BY_DAY) {
        column = kv_block_column(batch->block, KV_AT_CREATED);
        for (int i = 0; i < count; i++)
            signs |= keys[i].parts[KV_NAMED_FIELDS] |=
                (int32_t)((uint64_t)kv_column_at(column, indexes[i]) / KV_DAY_MS * KV_OUTCOMES);
    }
    return signs >= 0;
}

static kv_sum sum_from(const kv_sieve *sieve, kv_block *block, int index) {
    kv_sum sum = {0};
    for (int field = 0; field < KV_NAMED_FIELDS; field++)
        if (sieve->classifiers[field])
            sum.examples[field] = (int32_t)kv_column_at(kv_block_column(block, field), index);
    return sum;
}

void kv_tally_add(void *context, const kv_batch *batch) {
    kv_tally *tally = context;
    kv_key keys[KV_BATCH];
    if (!find_keys(tally->sieve, batch, keys)) {
        kv_db_check(tally->db, SQLITE_CORRUPT);
        return;
    }
    kv_numbering_reserve(&tally->cells, batch->count);
    tally->sums = kv_reallocate(tally->sums, tally->cells.room, sizeof *tally->sums);
    kv_column jobs = kv_block_column(batch->block, KV_AT_JOBS);
    for (int i = 0; i < batch->count; i++) {
        int known = tally->cells.count, cell = kv_number_of(&tally->cells, &keys[i]);
        if (cell == known)
            tally->sums[cell] = sum_from(tally->sieve, batch->block, batch->indexes[i]);
        tally->sums[cell].jobs += kv_column_at(jobs, batch->indexes[i]);
    }
    tally->entry_count += batch->count;
    if (tally->most && tally->cells.count > tally->most)
        tally->sieve->outcomes = 0;
}

void kv_tally_free(kv_tally *tally) {
    kv_numbering_free(&tally->cells);
    free(tally->sums);
}
