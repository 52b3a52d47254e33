/* A page of verdicts counted by group. Days and labels grow in number with the history. Where one
 * is the first key, its values are taken a stretch at a time, so that a page costs what its own
 * groups do. A cursor has such a value's id, or 0, and how many of its groups came before. */
#include "daemon/base/memory.h"
#include "daemon/store/groups.h"
#include "daemon/store/ledger/tree.h"
#include "daemon/store/selection.h"

#include <stdlib.h>
#include <sys/param.h>

enum { ID_SHIFT = 32, MOST_GROWTH = 128, CELLS_PER_GROUP = 4 };

typedef struct {
    kv_db *db;
    const kv_filter *filter;
    kv_sieve sieve;
    kv_page *page;
    int visited;
    int64_t next; /* the next page's cursor, once this one is full */
} counting;

static void visit_groups(counting *self, kv_groups *groups) {
    kv_page *page = self->page;
    int64_t place = -1;
    for (kv_group group; !self->next && kv_groups_next(groups, &group);) {
        place = group.id == place >> ID_SHIFT ? place + 1 : group.id << ID_SHIFT;
        if (group.id == page->cursor >> ID_SHIFT && place < page->cursor)
            continue;
        if (self->visited++ == page->limit)
            self->next = place;
        else
            kv_groups_visit(groups, &group, page->visit, page->context);
    }
    if (!self->filter->group_key_count && place < 0 && !page->cursor) /* one group, of nothing */
        kv_groups_visit(groups, &(kv_group){0}, page->visit, page->context);
}

/* False, with nothing visited, if there are more cells than that, unless it is 0. */
static bool count(counting *self, kv_sieve sieve, int most_cells) {
    kv_tally tally = {.db = self->db, .sieve = &sieve, .most = most_cells};
    kv_search_for_sums(self->db, &sieve, kv_tally_add, &tally);
    bool whole = !most_cells || tally.cells.count <= most_cells;
    if (whole) {
        kv_groups *groups = kv_groups_of(&tally, self->filter);
        visit_groups(self, groups);
        kv_groups_free(groups);
    }
    kv_tally_free(&tally);
    return whole;
}

/* A little more than should fill the page, going by the groups of the values taken so far. */
static int64_t next_stretch(const counting *self, int64_t taken) {
    int64_t to_fill = taken * (self->page->limit + 1 - self->visited) / MAX(self->visited, 1);
    return MIN(to_fill + to_fill / 8 + 1, MOST_GROWTH * taken);
}

/* The first stretch has about as many jobs as the page has room for groups. */
static void count_by_day(counting *self) {
    kv_zone all = kv_ledger_zone(self->db);
    kv_range held = all.ranges[KV_AT_CREATED], wanted = self->sieve.ranges[KV_AT_CREATED];
    if (!all.count)
        return;
    int64_t first = MAX(MAX(held.low, wanted.low) / KV_DAY_MS, self->page->cursor >> ID_SHIFT);
    int64_t last = MIN(held.high, wanted.high) / KV_DAY_MS;
    int64_t days = self->page->limit * ((held.high - held.low) / KV_DAY_MS + 1) / all.count + 1;
    for (int64_t day = first; !self->next && day <= last;
         day += days, days = next_stretch(self, day - first)) {
        kv_sieve stretch = self->sieve;
        kv_sieve_narrow_period(&stretch, (kv_range){day * KV_DAY_MS, (day + days) * KV_DAY_MS - 1});
        count(self, stretch, 0);
    }
}

/* The ids of a key's labels in the order of their values, from that one on. Lacking it is 0. */
static sqlite3_stmt *select_labels(kv_db *db, const char *key, int64_t first) {
    return kv_db_query(db,
                       "SELECT 0, NULL WHERE ?2 = 0 UNION ALL SELECT id, value FROM labels"
                       " WHERE key = ?1 AND value >= iif(?2, (SELECT value FROM labels"
                       " WHERE id = ?2), '') ORDER BY 2",
                       "tl", key, first);
}

/* Most questions meet few of the key's labels, so the first page tries them all at once. */
static void count_by_label(counting *self, const char *key) {
    int64_t key_id = kv_label_key_id(self->db, key), size = self->page->limit + 1;
    if (!key_id || !self->page->cursor)
        if (count(self, self->sieve, key_id ? CELLS_PER_GROUP * (int)size : 0))
            return;
    size_t bytes = kv_db_integer(self->db, "SELECT max(id) FROM labels", "") / NBBY + 1;
    sqlite3_stmt *labels = select_labels(self->db, key, self->page->cursor >> ID_SHIFT);
    for (int64_t taken = 0, end = size; !self->next; end += next_stretch(self, taken)) {
        unsigned char *stretch = kv_allocate(bytes, 1);
        for (; taken < end && kv_db_next(self->db, labels); taken++)
            setbit(stretch, sqlite3_column_int64(labels, 0));
        kv_sieve_confine_key(&self->sieve, key_id, stretch);
        count(self, self->sieve, 0);
        free(stretch);
        if (taken < end)
            break;
    }
}

bool kv_db_list_counts(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    counting self = {db, filter, kv_filter_sieve(db, filter), .page = page};
    self.sieve.outcomes &= KV_JUDGED_ROWS;
    kv_group_key first = {0};
    if (filter->group_key_count)
        first = kv_group_key_of(filter->group_keys[0]);
    if (first.field == KV_AT_CREATED)
        count_by_day(&self);
    else if (first.field == KV_AT_LABELS)
        count_by_label(&self, first.name);
    else
        count(&self, self.sieve, 0);
    kv_sieve_free(&self.sieve);
    page->cursor = self.next;
    return kv_db_ok(db, error);
}
