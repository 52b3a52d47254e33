#include "daemon/store/selection.h"

#include "daemon/store/ledger/tree.h"

#include <sys/param.h>

static const char label_prefix[] = "label:";

kv_group_key kv_group_key_of(const char *key) {
    static const kv_group_key named[] = {
        {KV_AT_KERNEL, "op", "kernels", KV_BY_OP},
        {KV_AT_KERNEL, "dtype", "kernels", KV_BY_DTYPE},
        {KV_AT_PLACE, "backend", "places", KV_BY_TARGET},
        {KV_AT_PLACE, "target", "places", KV_BY_TARGET},
        {KV_AT_PLACE, "host", "places", KV_BY_HOST},
        {KV_AT_CREATED, "day", NULL, KV_BY_DAY},
    };
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        if (strcmp(key, named[i].name) == 0)
            return named[i];
    return (kv_group_key){KV_AT_LABELS, key + strlen(label_prefix), "labels", 0};
}

/* Starts a classifier's query with the field's group keys. NULL if the field needs none. */
static sqlite3_str *select_names(const kv_filter *filter, const kv_criteria *criteria,
                                 kv_entry_field field) {
    sqlite3_str *sql = criteria->tested[field] ? kv_sql("SELECT ''") : NULL;
    for (int i = 0; i < filter->group_key_count; i++) {
        kv_group_key key = kv_group_key_of(filter->group_keys[i]);
        if (key.field != field)
            continue;
        sql = sql ? sql : kv_sql("SELECT ''");
        sqlite3_str_appendf(sql, ", %s", key.name);
    }
    return sql;
}

/* Ids are given out in order of arrival, so those of a name that came and went lie together. */
static void narrow_to(kv_db *db, kv_criteria *criteria, kv_entry_field field, sqlite3_stmt *ends,
                      int64_t details) {
    if (!kv_db_next(db, ends) || sqlite3_column_type(ends, 0) == SQLITE_NULL)
        criteria->outcomes = 0;
    else
        kv_criteria_narrow(criteria, field,
                           (kv_range){sqlite3_column_int64(ends, 0), sqlite3_column_int64(ends, 1)},
                           details);
}

static void select_kernels(kv_db *db, const kv_filter *filter, kv_criteria *criteria) {
    if (filter->op)
        narrow_to(
            db, criteria, KV_AT_KERNEL,
            kv_db_query(db, "SELECT min(id), max(id) FROM kernels WHERE op = ?", "t", filter->op),
            KV_BY_OP);
    if (filter->dtype)
        criteria->tested[KV_AT_KERNEL] |= KV_BY_DTYPE;
    sqlite3_str *sql = select_names(filter, criteria, KV_AT_KERNEL);
    if (!sql)
        return;
    sqlite3_str_appendall(sql, " FROM kernels s WHERE id = ?1");
    kv_where_kernel(sql, filter);
    criteria->classifiers[KV_AT_KERNEL] = kv_classifier_new(db, sql, "kernels");
}

static void select_places(kv_db *db, const kv_filter *filter, kv_criteria *criteria) {
    if (filter->host)
        narrow_to(db, criteria, KV_AT_PLACE,
                  kv_db_query(db, "SELECT min(id), max(id) FROM places WHERE host = ?", "t",
                              filter->host),
                  KV_BY_HOST);
    if (filter->backend || filter->target)
        criteria->tested[KV_AT_PLACE] |= KV_BY_TARGET;
    sqlite3_str *sql = select_names(filter, criteria, KV_AT_PLACE);
    if (!sql)
        return;
    sqlite3_str_appendall(sql, " FROM places s WHERE id = ?1");
    kv_where_place(sql, filter);
    criteria->classifiers[KV_AT_PLACE] = kv_classifier_new(db, sql, "places");
}

static int64_t id_of_key(kv_db *db, const char *key) {
    return kv_db_integer(db, "SELECT id FROM label_keys WHERE key = ?", "t", key);
}

static kv_label_rule require_label(kv_db *db, const kv_label *label, kv_criteria *criteria) {
    kv_label_rule rule = {id_of_key(db, label->key),
                          kv_db_integer(db, "SELECT id FROM labels WHERE key = ? AND value = ?",
                                        "tt", label->key, label->value)};
    narrow_to(db, criteria, KV_AT_LABELS,
              kv_db_query(db,
                          "SELECT (SELECT min(labels) FROM label_members WHERE label = ?1),"
                          " (SELECT max(labels) FROM label_members WHERE label = ?1)",
                          "l", rule.label),
              kv_detail_of_key(rule.key));
    return rule;
}

/* A group key that no job has tells nothing apart. */
static void select_labels(kv_db *db, const kv_filter *filter, kv_criteria *criteria) {
    kv_label_rule rules[KV_MAX_LABEL_FILTERS + KV_MAX_GROUP_KEYS];
    int count = 0;
    for (; count < filter->label_count; count++)
        rules[count] = require_label(db, &filter->labels[count], criteria);
    for (int i = 0; i < filter->group_key_count; i++) {
        kv_group_key key = kv_group_key_of(filter->group_keys[i]);
        int64_t id = key.field == KV_AT_LABELS ? id_of_key(db, key.name) : 0;
        if (id) {
            criteria->shown |= kv_detail_of_key(id);
            rules[count++] = (kv_label_rule){.key = id};
        }
    }
    if (count)
        criteria->classifiers[KV_AT_LABELS] = kv_label_classifier_new(db, rules, count);
}

static void select_run(kv_db *db, const char *id, kv_criteria *criteria) {
    narrow_to(db, criteria, KV_AT_RUN,
              kv_db_query(db, "SELECT min(seq), max(seq) FROM " KV_PARTS_OF("?1"), "t", id),
              KV_BY_JOB);
    sqlite3_str *sql = kv_sql(
        "SELECT '' FROM runs WHERE seq = ?1 AND (id = %Q OR merged_id = %Q AND NOT replaced)", id,
        id);
    criteria->classifiers[KV_AT_RUN] = kv_classifier_new(db, sql, "runs");
}

kv_criteria kv_filter_criteria(kv_db *db, const kv_filter *filter) {
    kv_criteria criteria = kv_criteria_new();
    criteria.outcomes = kv_filter_outcomes(filter) & KV_FINAL_ROWS;
    for (int i = 0; i < filter->group_key_count; i++)
        criteria.shown |= kv_group_key_of(filter->group_keys[i]).detail;
    select_kernels(db, filter, &criteria);
    select_places(db, filter, &criteria);
    select_labels(db, filter, &criteria);
    if (filter->run_id)
        select_run(db, filter->run_id, &criteria);
    if (filter->case_hash) {
        int64_t number = kv_case_number(filter->case_hash);
        kv_criteria_narrow(&criteria, KV_AT_CASE, (kv_range){number, number}, KV_BY_JOB);
    }
    kv_criteria_narrow_period(
        &criteria,
        (kv_range){filter->from_ms, filter->before_ms ? filter->before_ms - 1 : INT64_MAX});
    return criteria;
}

/* A label key that no job has is lacking in them all. */
void kv_confine_group_key(kv_db *db, kv_criteria *criteria, kv_group_key key,
                          const unsigned char *ids) {
    int64_t label_key = key.field == KV_AT_LABELS ? id_of_key(db, key.name) : 0;
    if (key.field == KV_AT_LABELS && !label_key) {
        if (isclr(ids, 0))
            criteria->outcomes = 0;
        return;
    }
    kv_classifier_confine(criteria->classifiers[key.field], label_key, ids);
    criteria->tested[key.field] |= label_key ? kv_detail_of_key(label_key) : key.detail;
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
    kv_criteria criteria = kv_filter_criteria(db, filter);
    kv_ledger_search_for_sums(db, &criteria, add_by_outcome, by_outcome);
    kv_criteria_free(&criteria);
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
