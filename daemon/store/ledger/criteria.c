#include "daemon/store/ledger/criteria.h"

#include "daemon/base/clock.h"

#include <sys/param.h>

kv_criteria kv_criteria_new(void) {
    kv_criteria criteria = {.outcomes = (1 << KV_WITHDRAWN) - 1};
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        criteria.ranges[field].high = INT64_MAX;
    return criteria;
}

void kv_criteria_free(kv_criteria *criteria) {
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        kv_classifier_free(criteria->classifiers[field]);
}

void kv_criteria_narrow(kv_criteria *criteria, kv_entry_field field, kv_range range,
                        int64_t details) {
    criteria->ranges[field].low = MAX(criteria->ranges[field].low, range.low);
    criteria->ranges[field].high = MIN(criteria->ranges[field].high, range.high);
    criteria->tested[field] |= details;
}

void kv_criteria_narrow_period(kv_criteria *criteria, kv_range period) {
    kv_criteria_narrow(criteria, KV_AT_CREATED, period, 0);
    period = criteria->ranges[KV_AT_CREATED];
    bool whole_days = period.low % KV_DAY_MS == 0 &&
                      (period.high == INT64_MAX || (period.high + 1) % KV_DAY_MS == 0);
    criteria->tested[KV_AT_CREATED] = whole_days ? KV_BY_DAY : KV_BY_JOB;
}

bool kv_criteria_misses(const kv_criteria *criteria, const kv_zone *zone) {
    for (int field = 0; field < KV_ENTRY_FIELDS; field++) {
        kv_range wanted = criteria->ranges[field], held = zone->ranges[field];
        if (wanted.low > 0)
            held.low = zone->least_positive[field];
        if (MAX(wanted.low, held.low) > MIN(wanted.high, held.high))
            return true;
    }
    return !criteria->outcomes;
}

static bool range_holds(const kv_criteria *criteria, const kv_zone *zone, int field) {
    kv_range wanted = criteria->ranges[field], held = zone->ranges[field];
    if (field == KV_AT_CREATED)
        wanted.high -= zone->ranges[KV_AT_SPREAD].high;
    return wanted.low <= held.low && held.high <= wanted.high;
}

static bool admits_outcome(unsigned outcomes, int64_t outcome) {
    return outcomes >> (outcome & (KV_WITHDRAWN - 1)) & 1;
}

static bool admits_all_outcomes(unsigned outcomes, kv_range held) {
    while (held.low <= held.high && held.low < KV_OUTCOMES && admits_outcome(outcomes, held.low))
        held.low++;
    return held.low > held.high;
}

bool kv_criteria_tests(const kv_criteria *criteria, const kv_zone *zone, kv_entry_field field) {
    if (field == KV_AT_OUTCOME)
        return !admits_all_outcomes(criteria->outcomes, zone->ranges[field]);
    return criteria->tested[field] &&
           (criteria->classifiers[field] || !range_holds(criteria, zone, field));
}

bool kv_criteria_admits(const kv_criteria *criteria, kv_entry_field field, kv_range values) {
    kv_classifier *classifier = criteria->classifiers[field];
    int64_t last = MIN(values.high, criteria->ranges[field].high);
    for (int64_t value = MAX(values.low, criteria->ranges[field].low); value <= last; value++)
        if (field == KV_AT_OUTCOME ? admits_outcome(criteria->outcomes, value)
                                   : !classifier || kv_class_of(classifier, value) != KV_NO_CLASS)
            return true;
    return false;
}

int64_t kv_criteria_details(const kv_criteria *criteria, const kv_zone *zone) {
    int64_t details = KV_BY_OUTCOME;
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        if (kv_criteria_tests(criteria, zone, field))
            details |= criteria->tested[field];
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

static void keep_outcomes(kv_batch *batch, unsigned outcomes) {
    kv_column column = kv_block_column(batch->block, KV_AT_OUTCOME);
    int kept = 0;
    for (int i = 0, count = batch->count; i < count; i++) {
        int index = batch->indexes[kept] = batch->indexes[i];
        kept += admits_outcome(outcomes, kv_column_at(column, index));
    }
    batch->count = kept;
}

static bool can_test(const kv_criteria *criteria, int field, int64_t details) {
    return criteria->tested[field] && !(criteria->tested[field] & ~details);
}

/* Ranges go first, as they spare the classifiers lookups. */
void kv_criteria_select(const kv_criteria *criteria, kv_block *block, int64_t details, int first,
                        kv_batch *batch) {
    batch->block = block;
    batch->count = (int)MIN(KV_BATCH, block->zone.count - first);
    for (int i = 0, count = batch->count; i < count; i++)
        batch->indexes[i] = first + i;
    if (kv_criteria_tests(criteria, &block->zone, KV_AT_OUTCOME))
        keep_outcomes(batch, criteria->outcomes);
    for (int field = 0; batch->count && field < KV_ENTRY_FIELDS; field++)
        if (can_test(criteria, field, details) && !range_holds(criteria, &block->zone, field))
            keep_in_range(batch, field, criteria->ranges[field]);
    for (int field = 0; batch->count && field < KV_ENTRY_FIELDS; field++)
        if (can_test(criteria, field, details) && criteria->classifiers[field])
            keep_classified(batch, field, criteria->classifiers[field]);
}

void kv_criteria_visit(const kv_criteria *criteria, kv_block *block, int64_t details,
                       kv_batch_visitor *visit, void *context) {
    kv_batch batch;
    for (int first = (int)(block->zone.count - 1) / KV_BATCH * KV_BATCH;
         first >= 0 && criteria->outcomes; first -= KV_BATCH) {
        kv_criteria_select(criteria, block, details, first, &batch);
        if (batch.count)
            visit(context, &batch);
    }
}
