/* Totals as a filter's groups: in the order of their keys, and in JSON. */
#pragma once

#include "daemon/store/codes.h"
#include "daemon/store/ledger/totals.h"
#include "daemon/store/query.h"

typedef struct kv_groups kv_groups;

typedef struct {
    kv_key key;               /* of one of its cells */
    int64_t id, index;        /* of its first key's value; and its own, among that value's groups */
    int64_t jobs[KV_ROW_END]; /* by outcome */
} kv_group;

/* The totals must stay as they are. */
kv_groups *kv_groups_of(const kv_totals *totals, const kv_filter *filter);
void kv_groups_free(kv_groups *groups);

/* Passes over those whose jobs have all been withdrawn. */
bool kv_groups_next(kv_groups *groups, kv_group *group);

void kv_groups_visit(kv_groups *groups, const kv_group *group, kv_item_visitor *visit,
                     void *context);
