#include "daemon/store/ledger/totals.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <stdlib.h>

/* A field at a time, which keeps each loop tight. False if a row that they name is missing. */
static bool find_keys(const kv_criteria *criteria, const kv_batch *batch, kv_key *keys) {
    const int count = batch->count, *indexes = batch->indexes;
    int signs = 0;
    kv_column column = kv_block_column(batch->block, KV_AT_OUTCOME);
    for (int i = 0; i < count; i++)
        keys[i] =
            (kv_key){{[KV_NAMED_FIELDS] = kv_column_at(column, indexes[i]) & (KV_OUTCOMES - 1)}};
    for (int field = 0; field < KV_NAMED_FIELDS; field++) {
        if (!criteria->classifiers[field])
            continue;
        column = kv_block_column(batch->block, field);
        for (int i = 0; i < count; i++)
            signs |= keys[i].parts[field] =
                kv_class_of(criteria->classifiers[field], kv_column_at(column, indexes[i]));
    }
    if (criteria->shown & KV_BY_DAY) {
        column = kv_block_column(batch->block, KV_AT_CREATED);
        for (int i = 0; i < count; i++)
            signs |= keys[i].parts[KV_NAMED_FIELDS] |=
                (int32_t)((uint64_t)kv_column_at(column, indexes[i]) / KV_DAY_MS * KV_OUTCOMES);
    }
    return signs >= 0;
}

static kv_sum sum_from(const kv_criteria *criteria, kv_block *block, int index) {
    kv_sum sum = {0};
    for (int field = 0; field < KV_NAMED_FIELDS; field++)
        if (criteria->classifiers[field])
            sum.examples[field] = (int32_t)kv_column_at(kv_block_column(block, field), index);
    return sum;
}

void kv_totals_add(void *context, const kv_batch *batch) {
    kv_totals *totals = context;
    kv_key keys[KV_BATCH];
    if (!find_keys(totals->criteria, batch, keys)) {
        kv_db_check(totals->db, SQLITE_CORRUPT);
        return;
    }
    kv_numbering_reserve(&totals->cells, batch->count);
    totals->sums = kv_reallocate(totals->sums, totals->cells.room, sizeof *totals->sums);
    kv_column jobs = kv_block_column(batch->block, KV_AT_JOBS);
    for (int i = 0; i < batch->count; i++) {
        int known = totals->cells.count, cell = kv_number_of(&totals->cells, &keys[i]);
        if (cell == known)
            totals->sums[cell] = sum_from(totals->criteria, batch->block, batch->indexes[i]);
        totals->sums[cell].jobs += kv_column_at(jobs, batch->indexes[i]);
    }
    totals->entry_count += batch->count;
    if (totals->most && totals->cells.count > totals->most)
        totals->criteria->outcomes = 0;
}

void kv_totals_free(kv_totals *totals) {
    kv_numbering_free(&totals->cells);
    free(totals->sums);
}
