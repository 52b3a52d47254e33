/* Sorts the rows of a table into classes by what a query says of each. A row is looked up once,
 * when it is first met, so the cost follows the entries that are read and not the table's size. */
#pragma once

#include "daemon/store/db.h"

enum { KV_NO_CLASS = -1 };

typedef struct {
    int64_t example; /* its first row's id */
    int number, width;
    char *names[]; /* the query's columns, which may be NULL */
} kv_class;

typedef struct {
    kv_db *db;
    sqlite3_stmt *query;
    int64_t id_count;
    int32_t *numbers;   /* by id; 0 until it is looked up */
    kv_class **classes; /* by number, from 1 */
    int count;
    void *by_names;
} kv_classifier;

/* Consumes `query`, which takes a rowid of the table as ?1 and gives its names, or no row if it has
 * no class. */
kv_classifier *kv_classifier_new(kv_db *db, sqlite3_str *query, const char *table);
void kv_classifier_free(kv_classifier *classifier_or_null);

int kv_classify(kv_classifier *classifier, int64_t id);

static inline int kv_class_of(kv_classifier *classifier, int64_t id) {
    if ((uint64_t)id >= (uint64_t)classifier->id_count)
        return KV_NO_CLASS;
    return classifier->numbers[id] ? classifier->numbers[id] : kv_classify(classifier, id);
}

/* Orders names as SQL does: NULL first, and then by their bytes. */
int kv_compare_names(const char *left, const char *right);
