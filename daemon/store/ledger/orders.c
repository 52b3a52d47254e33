/* Writing orders. */
#include "daemon/store/ledger/orders.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

const kv_entry_field kv_ordered_fields[KV_ORDERS] = {KV_AT_CASE,   KV_AT_KERNEL,  KV_AT_PLACE,
                                                     KV_AT_LABELS, KV_AT_CREATED, KV_AT_OUTCOME};

typedef struct {
    kv_db *db;
    int64_t node;
    const kv_zone *zone;
    kv_entry *entries; /* in the ledger's order */
    int count, unread;
    kv_zone leaves[KV_SEGMENT_LEAVES];
    int leaf_count;
} segment;

static void take_leaf(void *context, const kv_batch *batch) {
    segment *self = context;
    if (batch->count > self->unread || self->leaf_count == KV_SEGMENT_LEAVES) {
        kv_db_check(self->db, SQLITE_CORRUPT);
        return;
    }
    self->leaves[self->leaf_count++] = batch->block->zone;
    self->unread -= batch->count;
    kv_block_unpack(batch->block, self->entries + self->unread);
}

/* Whether a typical value lies within the ranges of many leaves. If not, their zones find it. */
static bool is_scattered(const segment *self, kv_entry_field field) {
    int within = 0;
    for (int probe = 0; probe < KV_SEGMENT_LEAVES; probe++) {
        int64_t value = self->entries[self->count / KV_SEGMENT_LEAVES * probe].at[field];
        for (const kv_zone *leaf = self->leaves; leaf < self->leaves + self->leaf_count; leaf++)
            within += leaf->ranges[field].low <= value && value <= leaf->ranges[field].high;
    }
    return within > KV_SEGMENT_LEAVES * KV_SEGMENT_LEAVES / 8;
}

typedef struct {
    int64_t value;
    int index;
} rank;

static int by_value(const void *a, const void *b) {
    const rank *left = a, *right = b;
    if (left->value != right->value)
        return left->value < right->value ? -1 : 1;
    return left->index - right->index;
}

/* How many the next slice takes: a common value's entries, or those of some rarer ones. */
static int slice_size(const rank *ranks, int count, int usual) {
    int size = 0;
    for (int end = 0; size < usual && size < count; size = end) {
        while (end < count && ranks[end].value == ranks[size].value)
            end++;
        if (size && end - size >= usual)
            break;
    }
    return size;
}

static int64_t write_slice(const segment *self, const rank *ranks, int count) {
    kv_entry *entries = kv_reallocate(NULL, count, sizeof *entries);
    for (int i = 0; i < count; i++)
        entries[i] = self->entries[ranks[i].index];
    int64_t block = kv_view_write(self->db, entries, count);
    free(entries);
    return block;
}

static void write_order(const segment *self, kv_entry_field field) {
    rank *ranks = kv_reallocate(NULL, self->count, sizeof *ranks);
    for (int i = 0; i < self->count; i++)
        ranks[i] = (rank){self->entries[i].at[field], i};
    qsort(ranks, self->count, sizeof *ranks, by_value);
    kv_slice directory[KV_MOST_SLICES], *next = directory;
    int64_t first_block = kv_db_integer(self->db, "SELECT max(id) FROM view_blocks", "") + 1;
    for (int done = 0; done < self->count; done += next++->count) {
        int size = slice_size(ranks + done, self->count - done, kv_usual_slice(self->zone));
        *next = (kv_slice){ranks[done].value, size, KV_NO_BLOCK};
        if (size <= self->count / KV_SLICE_GAIN)
            next->block = (int32_t)(write_slice(self, ranks + done, size) - first_block);
    }
    kv_db_run(self->db, "INSERT INTO orders VALUES (?, ?, ?, ?)", "lilb", self->node, (int)field,
              first_block, directory, (int)((next - directory) * sizeof *next));
    free(ranks);
}

void kv_order_write(kv_db *db, int64_t node, const kv_zone *zone, int nth) {
    kv_entry_field field = kv_ordered_fields[nth];
    if (zone->ranges[field].low == zone->ranges[field].high)
        return;
    int count = (int)MIN(zone->count, KV_SEGMENT_LEAVES * KV_LEAF_ENTRIES);
    /* From malloc, these megabytes would stay with the writer's thread for good. */
    size_t size = count * sizeof(kv_entry);
    void *entries = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (entries == MAP_FAILED) {
        kv_db_check(db, SQLITE_NOMEM);
        return;
    }
    segment self = {db, node, zone, entries, count, .unread = count};
    kv_criteria all = kv_criteria_new();
    all.shown = KV_BY_JOB;
    kv_ledger_search_in(db, node, &all, take_leaf, &self);
    if (!db->failed && is_scattered(&self, field))
        write_order(&self, field);
    munmap(entries, size);
}
