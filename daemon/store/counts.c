/* A page of verdicts counted by group. Counts by day are taken a stretch of days at a time, so that
 * a page costs what its own days do. A cursor has a day, or 0, and how many of its groups came
 * before. */
#include "daemon/store/groups.h"
#include "daemon/store/ledger/tree.h"
#include "daemon/store/selection.h"

#include <sys/param.h>

enum { DAY_SHIFT = 32, LIKELY_GROUPS_PER_DAY = 100, GROWTH = 8 };

typedef struct {
    kv_db *db;
    const kv_filter *filter;
    kv_page *page;
    int visited;
    int64_t next; /* the next page's cursor, once this one is full */
} counting;

static bool goes_by_day(const kv_filter *filter) {
    return filter->group_key_count && kv_filter_group_key(filter, 0).field == KV_AT_CREATED;
}

static void visit_groups(counting *self, kv_groups *groups) {
    kv_page *page = self->page;
    bool by_day = goes_by_day(self->filter);
    int64_t place = -1;
    for (kv_group group; !self->next && kv_groups_next(groups, &group);) {
        place = MAX(place + 1, by_day ? (int64_t)group.key.day << DAY_SHIFT : 0);
        if (place < page->cursor)
            continue;
        if (self->visited++ == page->limit)
            self->next = place;
        else
            kv_groups_visit(groups, &group, page->visit, page->context);
    }
    if (!self->filter->group_key_count && place < 0 && !page->cursor) /* one group, of nothing */
        kv_groups_visit(groups, &(kv_group){0}, page->visit, page->context);
}

static void count(counting *self, kv_sieve *sieve) {
    kv_tally tally = {.db = self->db, .sieve = sieve};
    kv_filter_search(self->db, self->filter, sieve, true, kv_tally_add, &tally);
    kv_groups *groups = kv_groups_of(&tally, self->filter);
    visit_groups(self, groups);
    kv_groups_free(groups);
    kv_tally_free(&tally);
}

static void count_by_day(counting *self, const kv_sieve *sieve) {
    kv_range held = kv_ledger_zone(self->db).ranges[KV_AT_CREATED];
    kv_range wanted = sieve->ranges[KV_AT_CREATED];
    int64_t day = MAX(MAX(held.low, wanted.low) / KV_DAY_MS, self->page->cursor >> DAY_SHIFT);
    int64_t last_day = MIN(held.high, wanted.high) / KV_DAY_MS;
    for (int64_t days = self->page->limit / LIKELY_GROUPS_PER_DAY + 1;
         !self->next && day <= last_day; day += days, days *= GROWTH) {
        kv_sieve stretch = *sieve;
        kv_range period = {day * KV_DAY_MS, (day + days) * KV_DAY_MS - 1};
        kv_sieve_narrow(&stretch, KV_AT_CREATED, period, KV_BY_JOB);
        count(self, &stretch);
    }
}

bool kv_db_list_counts(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    counting self = {.db = db, .filter = filter, .page = page};
    kv_sieve sieve = kv_filter_sieve(db, filter);
    sieve.outcomes &= KV_JUDGED_ROWS;
    if (goes_by_day(filter))
        count_by_day(&self, &sieve);
    else
        count(&self, &sieve);
    kv_sieve_free(&sieve);
    page->cursor = self.next;
    return kv_db_ok(db, error);
}
