#include "daemon/store/ledger/block.h"

#include "daemon/base/memory.h"

#include <sys/param.h>

static void stretch(kv_zone *zone, int field, kv_range range, int64_t least_positive) {
    zone->ranges[field].low = MIN(zone->ranges[field].low, range.low);
    zone->ranges[field].high = MAX(zone->ranges[field].high, range.high);
    zone->least_positive[field] = MIN(zone->least_positive[field], least_positive);
}

kv_zone kv_zone_of(const kv_entry *entries, int count) {
    kv_zone zone = {.count = count};
    for (int field = 0; field < KV_ENTRY_FIELDS; field++) {
        zone.ranges[field].low = zone.least_positive[field] = INT64_MAX;
        for (int i = 0; i < count; i++) {
            int64_t value = entries[i].at[field];
            stretch(&zone, field, (kv_range){value, value}, value ? value : INT64_MAX);
        }
    }
    return zone;
}

void kv_zone_merge(kv_zone *zone, const kv_zone *other) {
    zone->count += other->count;
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        stretch(zone, field, other->ranges[field], other->least_positive[field]);
}

static size_t width_of(kv_range range) {
    uint64_t extent = (uint64_t)range.high - (uint64_t)range.low;
    return extent ? 8 - __builtin_clzll(extent) / 8 : 0;
}

/* A spare word at the end lets every value be moved as a whole word. */
static size_t size_of(const kv_zone *zone) {
    size_t size = sizeof(uint64_t);
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        size += zone->count * width_of(zone->ranges[field]);
    return size;
}

void *kv_block_pack(const kv_zone *zone, const kv_entry *entries, size_t *size) {
    *size = size_of(zone);
    unsigned char *bytes = kv_allocate(*size, 1), *next = bytes;
    for (int field = 0; field < KV_ENTRY_FIELDS; field++) {
        size_t width = width_of(zone->ranges[field]);
        for (int i = 0; width && i < zone->count; i++, next += width) {
            uint64_t offset = entries[i].at[field] - zone->ranges[field].low;
            memcpy(next, &offset, sizeof offset);
        }
    }
    return bytes;
}

bool kv_block_open(kv_block *block, const void *bytes, size_t size) {
    if (block->zone.count < 1 || block->zone.count > INT32_MAX || size != size_of(&block->zone))
        return false;
    *block = (kv_block){.zone = block->zone, .bytes = bytes};
    for (int field = 1; field < KV_ENTRY_FIELDS; field++)
        block->offsets[field] =
            block->offsets[field - 1] + block->zone.count * width_of(block->zone.ranges[field - 1]);
    return true;
}

kv_column kv_block_column(kv_block *block, kv_entry_field field) {
    kv_range range = block->zone.ranges[field];
    size_t width = width_of(range), offset = block->offsets[field];
    if (block->fetch && width && !(block->fetched >> field & 1))
        block->fetch(block->source, offset, block->zone.count * width);
    block->fetched |= 1U << field;
    return (kv_column){block->bytes + offset, range.low, width ? UINT64_MAX >> (64 - 8 * width) : 0,
                       width};
}

void kv_block_unpack(kv_block *block, kv_entry *entries) {
    for (int field = 0; field < KV_ENTRY_FIELDS; field++) {
        kv_column column = kv_block_column(block, field);
        for (int i = 0; i < block->zone.count; i++)
            entries[i].at[field] = kv_column_at(column, i);
    }
}
