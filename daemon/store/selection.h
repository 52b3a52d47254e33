/* Finding a filter's jobs: the final ones in the ledger, and the rest in their table. */
#pragma once

#include "daemon/store/filter.h"
#include "daemon/store/ledger/criteria.h"

typedef struct {
    kv_entry_field field; /* KV_AT_CREATED for the day */
    const char *name;     /* of its column, or a label's key */
    const char *table;    /* that has its values */
    int detail;           /* 0 for a label */
} kv_group_key;
kv_group_key kv_group_key_of(const char *key);

/* They pass the filter's final jobs and show its groups. */
kv_criteria kv_filter_criteria(kv_db *db, const kv_filter *filter);

/* Passes only these rows of a group key's table, which are bits by id. The next call for the key
 * takes this one's place. */
void kv_confine_group_key(kv_db *db, kv_criteria *criteria, kv_group_key key,
                          const unsigned char *ids);

/* How many final jobs the filter has ever had with each outcome, and in all. */
int64_t kv_filter_count(kv_db *db, const kv_filter *filter, int64_t by_outcome[KV_ROW_END]);

/* A query for that column of the filter's unfinished jobs, to which conditions may be added. */
sqlite3_str *kv_select_unfinished(const kv_filter *filter, const char *column);
