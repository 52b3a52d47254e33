#include "daemon/store/ledger/sieve.h"

#include <sys/param.h>

kv_sieve kv_sieve_new(void) {
    kv_sieve sieve = {.outcomes = (1 << KV_WITHDRAWN) - 1};
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        sieve.ranges[field].high = INT64_MAX;
    return sieve;
}

void kv_sieve_free(kv_sieve *sieve) {
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        kv_classifier_free(sieve->classifiers[field]);
}

void kv_sieve_narrow(kv_sieve *sieve, kv_entry_field field, kv_range range, int64_t details) {
    sieve->ranges[field].low = MAX(sieve->ranges[field].low, range.low);
    sieve->ranges[field].high = MIN(sieve->ranges[field].high, range.high);
    sieve->tested[field] |= details;
}

bool kv_sieve_misses(const kv_sieve *sieve, const kv_zone *zone) {
    for (int field = 0; field < KV_ENTRY_FIELDS; field++) {
        kv_range wanted = sieve->ranges[field], held = zone->ranges[field];
        if (wanted.low > 0)
            held.low = zone->least_positive[field];
        if (MAX(wanted.low, held.low) > MIN(wanted.high, held.high))
            return true;
    }
    return !sieve->outcomes;
}

static bool range_holds(const kv_sieve *sieve, const kv_zone *zone, int field) {
    kv_range wanted = sieve->ranges[field], held = zone->ranges[field];
    if (field == KV_AT_CREATED)
        wanted.high -= zone->ranges[KV_AT_SPREAD].high;
    return wanted.low <= held.low && held.high <= wanted.high;
}

int64_t kv_sieve_details(const kv_sieve *sieve, const kv_zone *zone) {
    int64_t details = 0;
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        if (sieve->classifiers[field] || !range_holds(sieve, zone, field))
            details |= sieve->tested[field];
    return details;
}

/* These loops write every index and count only those that stay, so that they don't branch. */

static void keep_in_range(kv_batch *batch, int field, kv_range range) {
    static const unsigned char zero[sizeof(uint64_t)];
    kv_column column = kv_block_column(batch->block, field);
    kv_column spread = field == KV_AT_CREATED ? kv_block_column(batch->block, KV_AT_SPREAD)
                                              : (kv_column){.bytes = zero};
    int kept = 0;
    for (int i = 0, count = batch->count; i < count; i++) {
        int index = batch->indexes[kept] = batch->indexes[i];
        int64_t value = kv_column_at(column, index);
        kept += (value >= range.low) & (value + kv_column_at(spread, index) <= range.high);
    }
    batch->count = kept;
}

static void keep_classified(kv_batch *batch, int field, kv_classifier *classifier) {
    kv_column column = kv_block_column(batch->block, field);
    int kept = 0;
    for (int i = 0, count = batch->count; i < count; i++) {
        int index = batch->indexes[kept] = batch->indexes[i];
        kept += kv_class_of(classifier, kv_column_at(column, index)) != KV_NO_CLASS;
    }
    batch->count = kept;
}

static bool admits_outcome(unsigned outcomes, int64_t outcome) {
    return outcomes >> (outcome & (KV_WITHDRAWN - 1)) & 1;
}

static void keep_outcomes(kv_batch *batch, unsigned outcomes) {
    kv_range held = batch->block->zone.ranges[KV_AT_OUTCOME];
    while (held.low <= held.high && held.low < 2 * KV_WITHDRAWN &&
           admits_outcome(outcomes, held.low))
        held.low++;
    if (held.low > held.high)
        return;
    kv_column column = kv_block_column(batch->block, KV_AT_OUTCOME);
    int kept = 0;
    for (int i = 0, count = batch->count; i < count; i++) {
        int index = batch->indexes[kept] = batch->indexes[i];
        kept += admits_outcome(outcomes, kv_column_at(column, index));
    }
    batch->count = kept;
}

static bool can_test(const kv_sieve *sieve, int field, int64_t details) {
    return sieve->tested[field] && !(sieve->tested[field] & ~details);
}

/* Ranges go first, as they spare the classifiers lookups. */
void kv_sieve_sift(const kv_sieve *sieve, kv_block *block, int64_t details, int first,
                   kv_batch *batch) {
    batch->block = block;
    batch->count = (int)MIN(KV_BATCH, block->zone.count - first);
    for (int i = 0, count = batch->count; i < count; i++)
        batch->indexes[i] = first + i;
    keep_outcomes(batch, sieve->outcomes);
    for (int field = 0; batch->count && field < KV_ENTRY_FIELDS; field++)
        if (can_test(sieve, field, details) && !range_holds(sieve, &block->zone, field))
            keep_in_range(batch, field, sieve->ranges[field]);
    for (int field = 0; batch->count && field < KV_ENTRY_FIELDS; field++)
        if (can_test(sieve, field, details) && sieve->classifiers[field])
            keep_classified(batch, field, sieve->classifiers[field]);
}

void kv_sieve_visit(const kv_sieve *sieve, kv_block *block, int64_t details,
                    kv_batch_visitor *visit, void *context) {
    kv_batch batch;
    for (int first = 0; first < block->zone.count && sieve->outcomes; first += KV_BATCH) {
        kv_sieve_sift(sieve, block, details, first, &batch);
        if (batch.count)
            visit(context, &batch);
    }
}
