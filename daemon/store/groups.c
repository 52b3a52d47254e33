#include "daemon/store/groups.h"

#include "daemon/base/memory.h"
#include "daemon/store/group_names.h"

#include <stdlib.h>

enum { COUNTS_SIZE = 128 }; /* room for an item's braces and its four counts */

struct kv_groups {
    const kv_totals *totals;
    int32_t *order;       /* of the cells */
    int next;             /* in that order */
    int rank, under_rank; /* the last group's under the first key, and how many have had it */
    kv_group_names columns[KV_MAX_GROUP_KEYS];
    int column_count;
    char *item;
};

/* A counting sort, which is stable: the last key first, and then the others, sorts by them all. */
static void sort_by(kv_groups *self, const kv_group_names *column) {
    const kv_numbering *cells = &self->totals->cells;
    int *starts = kv_allocate(column->count + 1, sizeof *starts);
    int32_t *ranks = kv_allocate(cells->count + 1, sizeof *ranks);
    int32_t *sorted = kv_allocate(cells->count + 1, sizeof *sorted);
    for (int i = 0; i < cells->count; i++) {
        ranks[i] = kv_group_name_of(column, &cells->keys[i])->rank;
        starts[ranks[i] + 1]++;
    }
    for (int i = 1; i < column->count; i++)
        starts[i] += starts[i - 1];
    for (int i = 0; i < cells->count; i++)
        sorted[starts[ranks[self->order[i]]]++] = self->order[i];
    free(self->order);
    self->order = sorted;
    free(ranks);
    free(starts);
}

kv_groups *kv_groups_of(const kv_totals *totals, const kv_filter *filter) {
    kv_groups *self = kv_allocate(1, sizeof *self);
    *self = (kv_groups){totals, kv_allocate(totals->cells.count + 1, sizeof *self->order),
                        .column_count = filter->group_key_count};
    for (int i = 0; i < totals->cells.count; i++)
        self->order[i] = i;
    size_t size = COUNTS_SIZE;
    for (int i = self->column_count - 1; i >= 0; i--) {
        self->columns[i] = kv_group_names_of(totals, filter->group_keys[i]);
        sort_by(self, &self->columns[i]);
        size += self->columns[i].longest;
    }
    self->item = kv_allocate(size, 1);
    return self;
}

void kv_groups_free(kv_groups *groups) {
    for (int i = 0; i < groups->column_count; i++)
        kv_group_names_free(&groups->columns[i]);
    free(groups->order);
    free(groups->item);
    free(groups);
}

static bool is_in(const kv_key *cell, const kv_group *group) {
    return memcmp(cell, &group->key, KV_NAMED_FIELDS * sizeof *cell->parts) == 0 &&
           kv_cell_day(cell) == kv_cell_day(&group->key);
}

static void place_under_first_key(kv_groups *self, kv_group *group) {
    if (!self->column_count)
        return;
    const kv_group_name *name = kv_group_name_of(self->columns, &group->key);
    self->under_rank = name->rank == self->rank ? self->under_rank : 0;
    self->rank = name->rank;
    group->id = name->id;
    group->index = self->under_rank++;
}

bool kv_groups_next(kv_groups *groups, kv_group *group) {
    const kv_numbering *cells = &groups->totals->cells;
    const int64_t *jobs = group->jobs;
    while (groups->next < cells->count) {
        *group = (kv_group){.key = cells->keys[groups->order[groups->next]]};
        for (; groups->next < cells->count; groups->next++) {
            int cell = groups->order[groups->next];
            if (!is_in(&cells->keys[cell], group))
                break;
            kv_count_outcome(group->jobs, kv_cell_outcome(&cells->keys[cell]),
                             groups->totals->sums[cell].jobs);
        }
        if (jobs[KV_ROW_PASS] || jobs[KV_ROW_FAIL] || jobs[KV_ROW_SKIP] || jobs[KV_ROW_ERROR]) {
            place_under_first_key(groups, group);
            return true;
        }
    }
    return false;
}

/* Much quicker than sprintf, which matters on a page of 100,000 groups. */
static char *append_count(char *end, uint64_t count) {
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    while (first < digits + sizeof digits)
        *end++ = *first++;
    return end;
}

void kv_groups_visit(kv_groups *groups, const kv_group *group, kv_item_visitor *visit,
                     void *context) {
    char *end = stpcpy(groups->item, "{");
    for (int i = 0; i < groups->column_count; i++) {
        const kv_group_name *name = kv_group_name_of(&groups->columns[i], &group->key);
        end = mempcpy(end, name->member, name->length);
    }
    end = append_count(stpcpy(end, "\"pass\":"), group->jobs[KV_ROW_PASS]);
    end = append_count(stpcpy(end, ",\"fail\":"), group->jobs[KV_ROW_FAIL]);
    end = append_count(stpcpy(end, ",\"skip\":"), group->jobs[KV_ROW_SKIP]);
    end = append_count(stpcpy(end, ",\"error\":"), group->jobs[KV_ROW_ERROR]);
    stpcpy(end, "}");
    if (!groups->totals->db->failed)
        visit(context, groups->item);
}
