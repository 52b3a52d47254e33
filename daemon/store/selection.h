/* Finding a filter's jobs: the final ones in the ledger, and the rest in their table. */
#pragma once

#include "daemon/store/filter.h"
#include "daemon/store/ledger/sieve.h"

/* A group key is the day or else a name, which is that column of its field's classes. */
typedef struct {
    kv_entry_field field; /* KV_AT_CREATED for the day */
    int column;
} kv_group_key;
kv_group_key kv_filter_group_key(const kv_filter *filter, int index);

/* It passes the filter's final jobs and shows its groups. */
kv_sieve kv_filter_sieve(kv_db *db, const kv_filter *filter);

/* Whether a search would read the stored jobs of the filter's case, rather than the ledger. */
bool kv_filter_reads_case(kv_db *db, const kv_filter *filter, const kv_sieve *sieve);

/* Searches with the filter's sieve. Without `expired_too`, deleted jobs may be left out. */
void kv_filter_search(kv_db *db, const kv_filter *filter, const kv_sieve *sieve, bool expired_too,
                      kv_batch_visitor *visit, void *context);

/* How many final jobs the filter has ever had with each outcome, and in all. */
int64_t kv_filter_count(kv_db *db, const kv_filter *filter, int64_t by_outcome[KV_ROW_END]);

/* A query for that column of the filter's unfinished jobs, to which conditions may be added. */
sqlite3_str *kv_select_unfinished(const kv_filter *filter, const char *column);
