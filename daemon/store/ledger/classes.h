/* Sorts the rows of a table into the classes that a question tells apart, numbered from 1. A row is
 * looked up when it is first met, so the cost follows the entries read and not the table's size. */
#pragma once

#include "daemon/store/ledger/numbering.h"
#include "daemon/store/sql/db.h"

enum { KV_NO_CLASS = -1, KV_MOST_CLASS_TEXTS = 4 };

/* A set must have this row of `labels` under the key or, if that is 0, goes by the one it has. */
typedef struct {
    int64_t key, label;
} kv_label_rule;

typedef struct {
    kv_db *db;
    int64_t id_count;
    int32_t *numbers; /* by id; 0 until it is looked up */
    kv_numbering classes;
    sqlite3_stmt *query; /* NULL for label sets, which have rules */
    const unsigned char *among;
    int64_t among_key;
    int rule_count;
    kv_label_rule rules[];
} kv_classifier;

/* Consumes `query`, which takes a rowid of the table as ?1 and gives the texts that its class goes
 * by, or no row if it has none. */
kv_classifier *kv_classifier_new(kv_db *db, sqlite3_str *query, const char *table);
kv_classifier *kv_label_classifier_new(kv_db *db, const kv_label_rule *rules, int count);
void kv_classifier_free(kv_classifier *classifier_or_null);

/* From now on, only these rows have a class: bits by id, of the table or of the labels under that
 * key, which a rule must have. */
void kv_classifier_confine(kv_classifier *classifier, int64_t label_key,
                           const unsigned char *among);

void kv_classify(kv_classifier *classifier, int64_t id);

static inline int kv_class_of(kv_classifier *classifier, int64_t id) {
    if ((uint64_t)id >= (uint64_t)classifier->id_count)
        return KV_NO_CLASS;
    if (!classifier->numbers[id])
        kv_classify(classifier, id);
    return classifier->numbers[id];
}
