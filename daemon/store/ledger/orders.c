#include "daemon/store/ledger/orders.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* A slice is read whole, and a leaf only in the columns used. So slices pay only while they have
 * under a third of the segment, and a value that has more is given no block. */
enum { LEAST_GAIN = 3 };

/* An order's directory has one for each slice, which reaches up to the next one's `low`. */
typedef struct {
    int64_t low;
    int32_t count;
    int32_t block; /* from the order's first, if the slice has one */
} slice;

static const kv_entry_field ordered_fields[KV_ORDERS] = {
    KV_AT_CASE, KV_AT_KERNEL, KV_AT_PLACE, KV_AT_LABELS, KV_AT_CREATED, KV_AT_OUTCOME};

/* Fetching a slice costs about as much as this many entries, so rarer values share one. */
static int usual_slice(const kv_zone *zone) {
    return (int)(zone->count / (KV_MOST_SLICES / 2) + 1);
}

static bool are_few(const kv_zone *zone, int64_t entries) {
    return entries <= zone->count / 32;
}

static void select_slices(const kv_zone *zone, const kv_sieve *sieve, kv_entry_field field,
                          sqlite3_stmt *order, kv_slices *best) {
    slice directory[KV_MOST_SLICES];
    const void *bytes = sqlite3_column_blob(order, 0);
    int count =
        (int)(MIN((size_t)sqlite3_column_bytes(order, 0), sizeof directory) / sizeof(slice));
    if (!bytes)
        return;
    memcpy(directory, bytes, count * sizeof(slice));
    int64_t cost = 0, most = MIN(best->cost, zone->count / LEAST_GAIN);
    int selected = 0;
    for (int i = 0; i < count && cost <= most; i++) {
        int64_t high = i + 1 < count ? directory[i + 1].low - 1 : zone->ranges[field].high;
        if (kv_sieve_admits(sieve, field, (kv_range){directory[i].low, high})) {
            cost += directory[i].count + usual_slice(zone);
            directory[selected++] = directory[i];
        }
    }
    if (cost > most)
        return;
    best->found = true;
    best->few = are_few(zone, cost);
    best->cost = cost;
    best->count = selected;
    for (int i = 0; i < selected; i++)
        best->blocks[i] = sqlite3_column_int64(order, 1) + directory[i].block;
}

void kv_slices_find(kv_db *db, int64_t node, const kv_zone *zone, const kv_sieve *sieve,
                    int64_t most, kv_slices *slices) {
    slices->found = slices->few = false;
    slices->cost = most;
    slices->count = 0;
    if (kv_node_level(node) != KV_SEGMENT_LEVEL || are_few(zone, most))
        return;
    for (int i = 0; i < KV_ORDERS && !slices->few; i++) {
        if (!kv_sieve_tests(sieve, zone, ordered_fields[i]))
            continue;
        sqlite3_stmt *order = kv_db_query(
            db, "SELECT directory, first_block FROM orders WHERE node = ? AND field = ?", "li",
            node, (int)ordered_fields[i]);
        if (kv_db_next(db, order))
            select_slices(zone, sieve, ordered_fields[i], order, slices);
        sqlite3_reset(order);
    }
}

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
    slice directory[KV_MOST_SLICES], *next = directory;
    int64_t first_block = kv_db_integer(self->db, "SELECT max(id) FROM view_blocks", "") + 1;
    for (int done = 0; done < self->count; done += next++->count) {
        *next = (slice){ranks[done].value, .count = slice_size(ranks + done, self->count - done,
                                                               usual_slice(self->zone))};
        if (next->count <= self->count / LEAST_GAIN)
            next->block = (int32_t)(write_slice(self, ranks + done, next->count) - first_block);
    }
    kv_db_run(self->db, "INSERT INTO orders VALUES (?, ?, ?, ?)", "lilb", self->node, (int)field,
              first_block, directory, (int)((next - directory) * sizeof *next));
    free(ranks);
}

void kv_order_write(kv_db *db, int64_t node, const kv_zone *zone, int nth) {
    kv_entry_field field = ordered_fields[nth];
    if (zone->ranges[field].low == zone->ranges[field].high)
        return;
    int count = (int)MIN(zone->count, KV_SEGMENT_LEAVES * KV_LEAF_ENTRIES);
    segment self = {db, node, zone, kv_allocate(count, sizeof(kv_entry)), count, .unread = count};
    kv_sieve all = kv_sieve_new();
    all.shown = KV_BY_JOB;
    kv_ledger_search_in(db, node, &all, take_leaf, &self);
    if (!db->failed && is_scattered(&self, field))
        write_order(&self, field);
    free(self.entries);
}
