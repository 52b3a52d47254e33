/* Choosing the slices that a search reads. */
#include "daemon/store/ledger/orders.h"

#include <sys/param.h>

static bool are_few(const kv_zone *zone, int64_t entries) {
    return entries <= zone->count / 32;
}

static void select_slices(const kv_zone *zone, const kv_criteria *criteria, kv_entry_field field,
                          sqlite3_stmt *order, kv_slices *best) {
    kv_slice directory[KV_MOST_SLICES];
    const void *bytes = sqlite3_column_blob(order, 0);
    int count =
        (int)(MIN((size_t)sqlite3_column_bytes(order, 0), sizeof directory) / sizeof(kv_slice));
    if (!bytes)
        return;
    memcpy(directory, bytes, count * sizeof(kv_slice));
    int64_t cost = 0, most = MIN(best->cost, zone->count / KV_SLICE_GAIN);
    int selected = 0;
    for (int i = 0; i < count && cost <= most; i++) {
        int64_t high = i + 1 < count ? directory[i + 1].low - 1 : zone->ranges[field].high;
        if (kv_criteria_admits(criteria, field, (kv_range){directory[i].low, high})) {
            cost += directory[i].block == KV_NO_BLOCK ? zone->count
                                                      : directory[i].count + kv_usual_slice(zone);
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

void kv_slices_find(kv_db *db, int64_t node, const kv_zone *zone, const kv_criteria *criteria,
                    int64_t most, kv_slices *slices) {
    slices->found = slices->few = false;
    slices->cost = most;
    slices->count = 0;
    if (kv_node_level(node) != KV_SEGMENT_LEVEL || are_few(zone, most))
        return;
    for (int i = 0; i < KV_ORDERS && !slices->few; i++) {
        if (!kv_criteria_tests(criteria, zone, kv_ordered_fields[i]))
            continue;
        sqlite3_stmt *order = kv_db_query(
            db, "SELECT directory, first_block FROM orders WHERE node = ? AND field = ?", "li",
            node, (int)kv_ordered_fields[i]);
        if (kv_db_next(db, order))
            select_slices(zone, criteria, kv_ordered_fields[i], order, slices);
        sqlite3_reset(order);
    }
}
