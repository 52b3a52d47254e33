#include "daemon/store/selection.h"

#include "daemon/store/entries.h"
#include "daemon/store/ledger/tree.h"

enum { FEW_JOBS = 256, MANY_JOBS = 8192 };

static const char label_prefix[] = "label:";

static kv_entry_field field_of(const char *key) {
    if (strncmp(key, label_prefix, strlen(label_prefix)) == 0)
        return KV_AT_LABELS;
    if (strcmp(key, "op") == 0 || strcmp(key, "dtype") == 0)
        return KV_AT_KERNEL;
    return strcmp(key, "day") == 0 ? KV_AT_CREATED : KV_AT_PLACE;
}

kv_group_key kv_filter_group_key(const kv_filter *filter, int index) {
    kv_group_key key = {field_of(filter->group_keys[index]), 0};
    for (int i = 0; i < index; i++)
        key.column += field_of(filter->group_keys[i]) == key.field;
    return key;
}

/* Any rollup can tell that its jobs lack a key that no job has. */
static int64_t detail_of_label(kv_db *db, const char *key) {
    int64_t id = kv_db_integer(db, "SELECT id FROM label_keys WHERE key = ?", "t", key);
    return id ? kv_detail_of_key(id) : KV_BY_TARGET;
}

static int64_t detail_of_group(kv_db *db, const char *key) {
    switch (field_of(key)) {
    case KV_AT_LABELS:
        return detail_of_label(db, key + strlen(label_prefix));
    case KV_AT_KERNEL:
        return KV_BY_KERNEL;
    case KV_AT_CREATED:
        return KV_BY_DAY;
    default:
        return strcmp(key, "host") == 0 ? KV_BY_HOST : KV_BY_TARGET;
    }
}

/* Starts a classifier's query with the field's group keys. NULL if the field needs none. */
static sqlite3_str *select_names(const kv_filter *filter, const kv_sieve *sieve,
                                 kv_entry_field field) {
    sqlite3_str *sql = NULL;
    for (int i = 0; i < filter->group_key_count; i++) {
        const char *key = filter->group_keys[i];
        if (field_of(key) != field)
            continue;
        if (sql)
            sqlite3_str_appendall(sql, ",");
        else
            sql = kv_sql("SELECT");
        if (field == KV_AT_LABELS)
            sqlite3_str_appendf(sql,
                                " (SELECT value FROM label_members WHERE labels = ?1 AND key = %Q)",
                                key + strlen(label_prefix));
        else
            sqlite3_str_appendf(sql, " s.\"%w\"", key);
    }
    return !sql && sieve->tested[field] ? kv_sql("SELECT NULL") : sql;
}

/* Ids are given out in order of arrival, so those of a name that came and went lie together. */
static void narrow_to(kv_db *db, kv_sieve *sieve, kv_entry_field field, sqlite3_stmt *ends,
                      int64_t details) {
    if (!kv_db_next(db, ends) || sqlite3_column_type(ends, 0) == SQLITE_NULL)
        sieve->outcomes = 0;
    else
        kv_sieve_narrow(sieve, field,
                        (kv_range){sqlite3_column_int64(ends, 0), sqlite3_column_int64(ends, 1)},
                        details);
}

static void select_kernels(kv_db *db, const kv_filter *filter, kv_sieve *sieve) {
    if (filter->op)
        narrow_to(
            db, sieve, KV_AT_KERNEL,
            kv_db_query(db, "SELECT min(id), max(id) FROM kernels WHERE op = ?", "t", filter->op),
            KV_BY_KERNEL);
    if (filter->dtype)
        sieve->tested[KV_AT_KERNEL] |= KV_BY_KERNEL;
    sqlite3_str *sql = select_names(filter, sieve, KV_AT_KERNEL);
    if (!sql)
        return;
    sqlite3_str_appendall(sql, " FROM kernels s WHERE id = ?1");
    kv_where_kernel(sql, filter);
    sieve->classifiers[KV_AT_KERNEL] = kv_classifier_new(db, sql, "kernels");
}

static void select_places(kv_db *db, const kv_filter *filter, kv_sieve *sieve) {
    if (filter->host)
        narrow_to(db, sieve, KV_AT_PLACE,
                  kv_db_query(db, "SELECT min(id), max(id) FROM places WHERE host = ?", "t",
                              filter->host),
                  KV_BY_HOST);
    if (filter->backend || filter->target)
        sieve->tested[KV_AT_PLACE] |= KV_BY_TARGET;
    sqlite3_str *sql = select_names(filter, sieve, KV_AT_PLACE);
    if (!sql)
        return;
    sqlite3_str_appendall(sql, " FROM places s WHERE id = ?1");
    kv_where_place(sql, filter);
    sieve->classifiers[KV_AT_PLACE] = kv_classifier_new(db, sql, "places");
}

static void select_labels(kv_db *db, const kv_filter *filter, kv_sieve *sieve) {
    for (const kv_label *label = filter->labels; label < filter->labels + filter->label_count;
         label++) {
        sqlite3_stmt *ends =
            kv_db_query(db,
                        "SELECT (SELECT min(labels) FROM label_members WHERE label = id),"
                        " (SELECT max(labels) FROM label_members WHERE label = id)"
                        " FROM labels WHERE key = ? AND value = ?",
                        "tt", label->key, label->value);
        narrow_to(db, sieve, KV_AT_LABELS, ends, detail_of_label(db, label->key));
    }
    sqlite3_str *sql = select_names(filter, sieve, KV_AT_LABELS);
    if (!sql)
        return;
    sqlite3_str_appendall(sql, " FROM (SELECT ?1 labels) x WHERE 1");
    kv_where_labels(sql, filter);
    sieve->classifiers[KV_AT_LABELS] = kv_classifier_new(db, sql, "label_sets");
}

static void select_run(kv_db *db, const char *id, kv_sieve *sieve) {
    narrow_to(db, sieve, KV_AT_RUN,
              kv_db_query(db, "SELECT min(seq), max(seq) FROM " KV_PARTS_OF("?1"), "t", id),
              KV_BY_JOB);
    sqlite3_str *sql = kv_sql("SELECT NULL FROM runs WHERE seq = ?1 AND %Q IN (id, merged_id)", id);
    sieve->classifiers[KV_AT_RUN] = kv_classifier_new(db, sql, "runs");
}

kv_sieve kv_filter_sieve(kv_db *db, const kv_filter *filter) {
    kv_sieve sieve = kv_sieve_new();
    sieve.outcomes = kv_filter_outcomes(filter) & KV_FINAL_ROWS;
    for (int i = 0; i < filter->group_key_count; i++)
        sieve.shown |= detail_of_group(db, filter->group_keys[i]);
    select_kernels(db, filter, &sieve);
    select_places(db, filter, &sieve);
    select_labels(db, filter, &sieve);
    if (filter->run_id)
        select_run(db, filter->run_id, &sieve);
    if (filter->case_hash) {
        int64_t number = kv_case_number(filter->case_hash);
        kv_sieve_narrow(&sieve, KV_AT_CASE, (kv_range){number, number}, KV_BY_CASE);
    }
    if (filter->from_ms || filter->before_ms) {
        kv_range period = {filter->from_ms, filter->before_ms ? filter->before_ms - 1 : INT64_MAX};
        kv_sieve_narrow(&sieve, KV_AT_CREATED, period, KV_BY_JOB);
    }
    return sieve;
}

static bool case_has_at_most(kv_db *db, const char *case_hash, int jobs) {
    return !kv_db_integer(db, "SELECT 1 FROM jobs WHERE case_hash = ? LIMIT 1 OFFSET ?", "ti",
                          case_hash, jobs);
}

static void stop_at_first(void *sieve, const kv_batch *batch) {
    (void)batch;
    ((kv_sieve *)sieve)->outcomes = 0;
}

static bool passes_any(kv_db *db, kv_sieve sieve) {
    sieve.shown = 0;
    kv_ledger_search(db, &sieve, stop_at_first, &sieve);
    return !sieve.outcomes;
}

/* Where no rollup can answer, as when most cases seldom repeat, the case's index is quicker than
 * the leaves, unless it has very many jobs. */
bool kv_filter_reads_case(kv_db *db, const kv_filter *filter, const kv_sieve *sieve) {
    if (!filter->case_hash || !sieve->outcomes)
        return false;
    if (case_has_at_most(db, filter->case_hash, FEW_JOBS))
        return true;
    if (kv_ledger_rolls_up(db, KV_BY_CASE | (sieve->shown & ~KV_BY_JOB)))
        return false;
    return case_has_at_most(db, filter->case_hash, MANY_JOBS) &&
           (!kv_ledger_rolls_up(db, KV_BY_CASE) || passes_any(db, *sieve));
}

static bool any_expired(kv_db *db) {
    return kv_db_integer(db, "SELECT value >= 0 FROM marks WHERE name = 'expired_ms'", "");
}

void kv_filter_search(kv_db *db, const kv_filter *filter, const kv_sieve *sieve, bool expired_too,
                      kv_batch_visitor *visit, void *context) {
    if (!kv_filter_reads_case(db, filter, sieve) || (expired_too && any_expired(db))) {
        kv_ledger_search(db, sieve, visit, context);
        return;
    }
    sqlite3_stmt *rows =
        kv_db_query(db, KV_JOB_ENTRIES " case_hash = ? AND seq <= ? ORDER BY seq DESC", "tl",
                    filter->case_hash, sieve->ranges[KV_AT_SEQ].high);
    kv_entries_visit(db, rows, sieve, visit, context);
}

static void add_by_outcome(void *context, const kv_batch *batch) {
    int64_t *by_outcome = context;
    kv_column outcomes = kv_block_column(batch->block, KV_AT_OUTCOME);
    kv_column jobs = kv_block_column(batch->block, KV_AT_JOBS);
    for (int i = 0; i < batch->count; i++)
        kv_count_outcome(by_outcome, kv_column_at(outcomes, batch->indexes[i]),
                         kv_column_at(jobs, batch->indexes[i]));
}

int64_t kv_filter_count(kv_db *db, const kv_filter *filter, int64_t by_outcome[KV_ROW_END]) {
    int64_t total = 0;
    memset(by_outcome, 0, KV_ROW_END * sizeof *by_outcome);
    kv_sieve sieve = kv_filter_sieve(db, filter);
    kv_filter_search(db, filter, &sieve, false, add_by_outcome, by_outcome);
    kv_sieve_free(&sieve);
    for (int outcome = 0; outcome < KV_ROW_END; outcome++)
        total += by_outcome[outcome];
    return total;
}

sqlite3_str *kv_select_unfinished(const kv_filter *filter, const char *column) {
    sqlite3_str *sql = kv_sql("SELECT %s FROM jobs x INDEXED BY jobs_unfinished"
                              " CROSS JOIN series s ON s.id = x.series WHERE x.outcome < 3",
                              column);
    kv_where_number(sql, "+x.outcome", kv_filter_outcomes(filter) | 1 << KV_ROW_END);
    if (filter->run_id)
        sqlite3_str_appendf(sql, " AND x.run IN " KV_PARTS_OF("%Q"), filter->run_id,
                            filter->run_id);
    kv_where_equal(sql, "x.case_hash", filter->case_hash);
    kv_where_created(sql, filter);
    kv_where_labels(sql, filter);
    kv_where_kernel(sql, filter);
    kv_where_place(sql, filter);
    return sql;
}
