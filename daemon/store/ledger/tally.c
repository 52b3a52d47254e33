#include "daemon/store/ledger/tally.h"

#include "daemon/base/memory.h"
#include "daemon/store/codes.h"

#include <stdlib.h>

static uint64_t hash_of(const kv_cell_key *key) {
    uint64_t words[4];
    _Static_assert(sizeof words == sizeof *key, "a key has no padding");
    memcpy(words, key, sizeof words);
    uint64_t sum = words[0] * 0x9e3779b97f4a7c15 + words[1] * 0xc2b2ae3d27d4eb4f + words[2] +
                   words[3] * 0x165667b19e3779f9;
    return (sum ^ sum >> 32) * 0xd6e8feb86659fd93;
}

static int32_t *slot_of(const kv_tally *tally, const kv_cell_key *key) {
    size_t slot = hash_of(key) >> (64 - tally->slot_bits);
    while (tally->slots[slot] &&
           memcmp(&tally->cells[tally->slots[slot] - 1].key, key, sizeof *key) != 0)
        slot = (slot + 1) & (((size_t)1 << tally->slot_bits) - 1);
    return &tally->slots[slot];
}

/* The table stays at most half full. */
static void make_room(kv_tally *tally, int more) {
    int bits = 64 - __builtin_clzll(2ULL * (tally->count + more));
    if (bits <= tally->slot_bits)
        return;
    free(tally->slots);
    tally->slot_bits = bits;
    tally->slots = kv_allocate((size_t)1 << bits, sizeof *tally->slots);
    tally->cells = kv_reallocate(tally->cells, (size_t)1 << (bits - 1), sizeof *tally->cells);
    for (int i = 0; i < tally->count; i++)
        *slot_of(tally, &tally->cells[i].key) = i + 1;
}

/* A field at a time, which keeps each loop tight. False if a row that they name is missing. */
static bool find_keys(const kv_sieve *sieve, const kv_batch *batch, kv_cell_key *keys) {
    const int count = batch->count, *indexes = batch->indexes;
    int signs = 0;
    kv_column column = kv_block_column(batch->block, KV_AT_OUTCOME);
    for (int i = 0; i < count; i++)
        keys[i] = (kv_cell_key){.outcome = kv_column_at(column, indexes[i])};
    for (int field = 0; field < KV_NAMED_FIELDS; field++) {
        if (!sieve->classifiers[field])
            continue;
        column = kv_block_column(batch->block, field);
        for (int i = 0; i < count; i++)
            signs |= keys[i].classes[field] =
                kv_class_of(sieve->classifiers[field], kv_column_at(column, indexes[i]));
    }
    if (sieve->shown & KV_BY_DAY) {
        column = kv_block_column(batch->block, KV_AT_CREATED);
        for (int i = 0; i < count; i++)
            keys[i].day = (int32_t)((uint64_t)kv_column_at(column, indexes[i]) / KV_DAY_MS);
    }
    if (sieve->shown & KV_BY_CASE) {
        column = kv_block_column(batch->block, KV_AT_CASE);
        for (int i = 0; i < count; i++)
            keys[i].case_number = kv_column_at(column, indexes[i]);
    }
    return signs >= 0;
}

void kv_tally_add(void *context, const kv_batch *batch) {
    kv_tally *tally = context;
    kv_cell_key keys[KV_BATCH];
    if (!find_keys(tally->sieve, batch, keys)) {
        kv_db_check(tally->db, SQLITE_CORRUPT);
        return;
    }
    make_room(tally, batch->count);
    kv_column jobs = kv_block_column(batch->block, KV_AT_JOBS);
    for (int i = 0; i < batch->count; i++) {
        int32_t *slot = slot_of(tally, &keys[i]);
        if (!*slot) {
            tally->cells[tally->count] = (kv_cell){.key = keys[i]};
            *slot = ++tally->count;
        }
        tally->cells[*slot - 1].jobs += kv_column_at(jobs, batch->indexes[i]);
    }
    if (tally->most && tally->count > tally->most)
        tally->sieve->outcomes = 0;
}

void kv_tally_free(kv_tally *tally) {
    free(tally->cells);
    free(tally->slots);
}
