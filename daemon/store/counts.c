/* A page of verdicts counted by group. The first key's values are taken a stretch at a time, so
 * that a page costs what its own groups do. A cursor has the id of such a value, and how many of
 * its groups came before. */
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/groups.h"
#include "daemon/store/ledger/tree.h"
#include "daemon/store/selection.h"

#include <stdlib.h>
#include <sys/param.h>

enum { ID_SHIFT = 32, MOST_GROWTH = 128, SHRINKAGE = 4, CELLS_PER_GROUP = 4, FEW_CELLS = 1024 };

typedef struct {
    kv_db *db;
    const kv_filter *filter;
    kv_criteria criteria;
    kv_page *page;
    int visited;
    int64_t to_skip; /* in the first stretch, which is then of the cursor's value alone */
    int64_t next;    /* the next page's cursor, once this one is full */
} counting;

static void visit_groups(counting *self, kv_groups *groups) {
    kv_page *page = self->page;
    for (kv_group group; !self->next && kv_groups_next(groups, &group);) {
        if (group.index < self->to_skip)
            continue;
        if (self->visited++ == page->limit || page->full)
            self->next = group.id << ID_SHIFT | group.index;
        else
            kv_groups_visit(groups, &group, page->visit, page->context);
    }
    self->to_skip = 0;
    /* Without keys there is one group, even of nothing. */
    if (!self->filter->group_key_count && !self->visited && !page->cursor)
        kv_groups_visit(groups, &(kv_group){0}, page->visit, page->context);
}

/* False, with nothing visited, if there are more cells than that, unless it is 0. */
static bool count(counting *self, kv_criteria criteria, int most_cells) {
    kv_totals totals = {.db = self->db, .criteria = &criteria, .most = most_cells};
    kv_ledger_search_for_sums(self->db, &criteria, kv_totals_add, &totals);
    bool whole = !most_cells || totals.cells.count <= most_cells;
    if (whole) {
        kv_groups *groups = kv_groups_of(&totals, self->filter);
        visit_groups(self, groups);
        kv_groups_free(groups);
    }
    kv_totals_free(&totals);
    return whole;
}

/* With room to spare. */
static int cells_of_a_page(const counting *self) {
    return FEW_CELLS + CELLS_PER_GROUP * self->page->limit;
}

/* A little more than should fill the page, going by the groups of the values taken so far. The
 * least keeps the stretches few where there are no more groups to find. */
static int64_t next_stretch(const counting *self, int64_t taken) {
    int64_t to_fill = taken * (self->page->limit + 1 - self->visited) / MAX(self->visited, 1);
    return MIN(MAX(to_fill + to_fill / 8, taken / 2) + 1, MOST_GROWTH * taken);
}

/* Gives how many it took, which is fewer where they prove far busier than the days before. */
static int64_t count_days(counting *self, int64_t day, int64_t days) {
    for (;; days = (days + SHRINKAGE - 1) / SHRINKAGE) {
        kv_criteria stretch = self->criteria;
        kv_criteria_narrow_period(&stretch,
                                  (kv_range){day * KV_DAY_MS, (day + days) * KV_DAY_MS - 1});
        if (count(self, stretch, days > 1 ? cells_of_a_page(self) : 0))
            return days;
    }
}

/* A first stretch has about as many jobs as the page has room for groups. */
static void count_by_day(counting *self) {
    kv_zone all = kv_ledger_zone(self->db);
    kv_range held = all.ranges[KV_AT_CREATED], wanted = self->criteria.ranges[KV_AT_CREATED];
    if (!all.count)
        return;
    int64_t first = MAX(held.low, wanted.low) / KV_DAY_MS;
    int64_t last = MIN(held.high, wanted.high) / KV_DAY_MS;
    int64_t days_held = (held.high - held.low) / KV_DAY_MS + 1;
    int64_t days = MIN(self->page->limit, all.count) * days_held / all.count + 1;
    if (self->page->cursor) {
        first = self->page->cursor >> ID_SHIFT;
        days = 1;
    }
    for (int64_t day = first; !self->next && day <= last;) {
        day += count_days(self, day, MIN(days, last - day + 1));
        days = next_stretch(self, day - first);
    }
}

/* A row for each of a key's values in order, from that of the row `first` on. It has the ids of the
 * rows with that value, where 0 is the lack of a label. */
static sqlite3_stmt *select_values(kv_db *db, kv_group_key key, int64_t first) {
    const char *column = key.field == KV_AT_LABELS ? "value" : key.name;
    sqlite3_str *sql =
        kv_sql(key.field == KV_AT_LABELS && !first ? "SELECT '0', NULL UNION ALL " : "");
    sqlite3_str_appendf(sql,
                        "SELECT group_concat(id, ' '), %s FROM %s"
                        " WHERE %s >= coalesce((SELECT %s FROM %s WHERE id = %lld), '')",
                        column, key.table, column, column, key.table, (long long)first);
    if (key.field == KV_AT_LABELS)
        kv_where_equal(sql, "key", key.name);
    sqlite3_str_appendall(sql, " GROUP BY 2");
    return kv_db_query_built(db, sql);
}

static void add_ids(unsigned char *bits, const char *ids) {
    for (char *end; ids && *ids; ids = end) {
        int64_t id = strtoll(ids, &end, 10);
        setbit(bits, id);
    }
}

static void count_by_name(counting *self, kv_group_key key) {
    int64_t last_id = kv_db_integer_built(self->db, kv_sql("SELECT max(id) FROM %s", key.table));
    sqlite3_stmt *values = select_values(self->db, key, self->page->cursor >> ID_SHIFT);
    for (int64_t taken = 0, end = 1; !self->next; end += next_stretch(self, taken)) {
        unsigned char *stretch = kv_allocate(last_id / NBBY + 1, 1);
        for (; taken < end && kv_db_next(self->db, values); taken++)
            add_ids(stretch, kv_column_text(values, 0));
        kv_confine_group_key(self->db, &self->criteria, key, stretch);
        count(self, self->criteria, 0);
        free(stretch);
        if (taken < end)
            break;
    }
    sqlite3_finalize(values);
}

/* Most answers are small, and quickest counted all at once. */
static void count_page(counting *self) {
    if (!self->filter->group_key_count) {
        count(self, self->criteria, 0);
        return;
    }
    kv_group_key first = kv_group_key_of(self->filter->group_keys[0]);
    if (first.field == KV_AT_CREATED)
        count_by_day(self);
    else if (self->page->cursor || !count(self, self->criteria, cells_of_a_page(self)))
        count_by_name(self, first);
}

bool kv_db_list_counts(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    counting self = {db, filter, kv_filter_criteria(db, filter), page,
                     .to_skip = page->cursor & ((INT64_C(1) << ID_SHIFT) - 1)};
    self.criteria.outcomes &= KV_JUDGED_ROWS;
    count_page(&self);
    kv_criteria_free(&self.criteria);
    page->cursor = self.next;
    return kv_db_ok(db, error);
}
