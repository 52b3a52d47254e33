#include "daemon/store/groups.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/selection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { COUNTS_SIZE = 128 }; /* room for an item's braces and its four counts */

/* One group key's values. */
typedef struct {
    kv_group_key key;
    kv_classifier *classifier; /* NULL for the day */
    char *member;              /* its name in JSON */
    char **texts;              /* by class, in JSON, each made when it is first shown */
} group_column;

static char *quoted(kv_db *db, const char *text_or_null) {
    sqlite3_stmt *row = kv_db_query(db, "SELECT json_quote(?)", "t", text_or_null);
    char *json = kv_duplicate(kv_db_next(db, row) ? kv_column_text(row, 0) : "");
    sqlite3_reset(row);
    return json;
}

static group_column column_of(kv_db *db, const kv_filter *filter, const kv_sieve *sieve,
                              int index) {
    group_column column = {.key = kv_filter_group_key(filter, index),
                           .member = quoted(db, filter->group_keys[index])};
    column.classifier = sieve->classifiers[column.key.field];
    if (column.classifier)
        column.texts = kv_allocate(column.classifier->count + 1, sizeof(char *));
    return column;
}

static void free_column(group_column *column) {
    for (int i = 1; column->classifier && i <= column->classifier->count; i++)
        free(column->texts[i]);
    free(column->texts);
    free(column->member);
}

static int by_name(const void *a, const void *b, void *column) {
    return kv_compare_names((*(kv_class *const *)a)->names[*(int *)column],
                            (*(kv_class *const *)b)->names[*(int *)column]);
}

/* By class. Those with the same name in this column have the same rank. */
static int *ranks_of(const kv_classifier *classifier, int column) {
    int count = classifier->count, *ranks = kv_allocate(count + 1, sizeof *ranks);
    kv_class **sorted = kv_allocate(count, sizeof(kv_class *));
    memcpy(sorted, classifier->classes + 1, count * sizeof(kv_class *));
    qsort_r(sorted, count, sizeof(kv_class *), by_name, &column);
    for (int i = 1; i < count; i++)
        ranks[sorted[i]->number] =
            ranks[sorted[i - 1]->number] + (by_name(&sorted[i - 1], &sorted[i], &column) != 0);
    free(sorted);
    return ranks;
}

static int rank_of(const kv_cell *cell, const group_column *column, const int *ranks) {
    return ranks ? ranks[cell->key.classes[column->key.field]] : cell->key.day;
}

/* A counting sort, which is stable: the last key first, and then the others, sorts by them all. */
static void sort_by(kv_tally *tally, const group_column *column) {
    int *ranks = column->classifier ? ranks_of(column->classifier, column->key.column) : NULL;
    int low = INT32_MAX, high = 0;
    for (int i = 0; i < tally->count; i++) {
        low = MIN(low, rank_of(&tally->cells[i], column, ranks));
        high = MAX(high, rank_of(&tally->cells[i], column, ranks));
    }
    int *starts = kv_allocate(high - low + 2, sizeof *starts);
    kv_cell *sorted = kv_reallocate(NULL, tally->count, sizeof *sorted);
    for (int i = 0; i < tally->count; i++)
        starts[rank_of(&tally->cells[i], column, ranks) - low + 1]++;
    for (int i = 1; i <= high - low; i++)
        starts[i] += starts[i - 1];
    for (int i = 0; i < tally->count; i++)
        sorted[starts[rank_of(&tally->cells[i], column, ranks) - low]++] = tally->cells[i];
    free(tally->cells);
    tally->cells = sorted;
    free(starts);
    free(ranks);
}

struct kv_groups {
    kv_db *db;
    kv_tally *tally;
    int next; /* cell */
    group_column columns[KV_MAX_GROUP_KEYS];
    int column_count;
    int day;
    char day_text[sizeof(kv_time_text) +
                  2]; /* of that day, which the next group is likely to share */
};

kv_groups *kv_groups_of(kv_tally *tally, const kv_filter *filter) {
    kv_groups *self = kv_allocate(1, sizeof *self);
    *self = (kv_groups){tally->db, tally, .column_count = filter->group_key_count, .day = -1};
    for (int i = self->column_count - 1; i >= 0; i--) {
        self->columns[i] = column_of(self->db, filter, tally->sieve, i);
        if (tally->count)
            sort_by(tally, &self->columns[i]);
    }
    return self;
}

void kv_groups_free(kv_groups *groups) {
    for (int i = 0; i < groups->column_count; i++)
        free_column(&groups->columns[i]);
    free(groups);
}

static bool is_in(const kv_cell *cell, const kv_group *group) {
    return memcmp(&cell->key, &group->key, offsetof(kv_cell_key, outcome)) == 0;
}

bool kv_groups_next(kv_groups *groups, kv_group *group) {
    const kv_cell *cells = groups->tally->cells;
    const int64_t *jobs = group->jobs;
    while (groups->next < groups->tally->count) {
        *group = (kv_group){.key = cells[groups->next].key};
        for (; groups->next < groups->tally->count && is_in(&cells[groups->next], group);
             groups->next++)
            kv_count_outcome(group->jobs, cells[groups->next].key.outcome,
                             cells[groups->next].jobs);
        if (jobs[KV_ROW_PASS] || jobs[KV_ROW_FAIL] || jobs[KV_ROW_SKIP] || jobs[KV_ROW_ERROR])
            return true;
    }
    return false;
}

static const char *value_of(kv_groups *self, group_column *column, const kv_cell_key *group) {
    if (!column->classifier) {
        if (group->day != self->day) {
            kv_time_text time = kv_time_format((int64_t)(self->day = group->day) * KV_DAY_MS);
            snprintf(self->day_text, sizeof self->day_text, "\"%.*s\"",
                     (int)strcspn(time.text, "T"), time.text);
        }
        return self->day_text;
    }
    int class = group->classes[column->key.field];
    if (!column->texts[class])
        column->texts[class] =
            quoted(self->db, column->classifier->classes[class]->names[column->key.column]);
    return column->texts[class];
}

void kv_groups_visit(kv_groups *groups, const kv_group *group, kv_item_visitor *visit,
                     void *context) {
    const char *values[KV_MAX_GROUP_KEYS];
    const int count = groups->column_count;
    size_t size = COUNTS_SIZE;
    for (int i = 0; i < count; i++) {
        values[i] = value_of(groups, &groups->columns[i], &group->key);
        size += strlen(groups->columns[i].member) + strlen(values[i]) + strlen(":,");
    }
    char *item = kv_reallocate(NULL, size, 1), *end = stpcpy(item, "{");
    for (int i = 0; i < count; i++)
        end = stpcpy(stpcpy(stpcpy(stpcpy(end, groups->columns[i].member), ":"), values[i]), ",");
    sprintf(end,
            "\"pass\":%" PRId64 ",\"fail\":%" PRId64 ",\"skip\":%" PRId64 ",\"error\":%" PRId64 "}",
            group->jobs[KV_ROW_PASS], group->jobs[KV_ROW_FAIL], group->jobs[KV_ROW_SKIP],
            group->jobs[KV_ROW_ERROR]);
    if (!groups->db->failed)
        visit(context, item);
    free(item);
}
