#include "daemon/store/ledger/classes.h"

#include "daemon/base/memory.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

kv_classifier *kv_classifier_new(kv_db *db, sqlite3_str *query, const char *table) {
    kv_classifier *self = kv_allocate(1, sizeof *self);
    self->db = db;
    self->query = kv_db_query_built(db, query);
    self->id_count = kv_db_integer_built(db, kv_sql("SELECT max(rowid) FROM %s", table)) + 1;
    self->numbers = kv_allocate(self->id_count, sizeof *self->numbers);
    return self;
}

static void free_class(void *class) {
    kv_class *self = class;
    for (int i = 0; i < self->width; i++)
        free(self->names[i]);
    free(self);
}

void kv_classifier_free(kv_classifier *classifier_or_null) {
    if (!classifier_or_null)
        return;
    sqlite3_finalize(classifier_or_null->query);
    tdestroy(classifier_or_null->by_names, free_class);
    free(classifier_or_null->classes);
    free(classifier_or_null->numbers);
    free(classifier_or_null);
}

int kv_compare_names(const char *left, const char *right) {
    return left && right ? strcmp(left, right) : !right - !left;
}

static int by_names(const void *a, const void *b) {
    const kv_class *left = a, *right = b;
    int order = 0;
    for (int i = 0; !order && i < left->width; i++)
        order = kv_compare_names(left->names[i], right->names[i]);
    return order;
}

static kv_class *class_of_row(sqlite3_stmt *row) {
    int width = sqlite3_column_count(row);
    kv_class *class = kv_allocate(1, sizeof *class + width * sizeof *class->names);
    class->width = width;
    for (int i = 0; i < width; i++) {
        const char *name = kv_column_text(row, i);
        class->names[i] = name ? kv_duplicate(name) : NULL;
    }
    return class;
}

static int admit(kv_classifier *self, kv_class *class, int64_t id) {
    kv_class *known = *(kv_class **)kv_required(tsearch(class, &self->by_names, by_names));
    if (known != class) {
        free_class(class);
        return known->number;
    }
    class->example = id;
    class->number = ++self->count;
    if (!(self->count & (self->count - 1)))
        self->classes = kv_reallocate(self->classes, 2 * self->count, sizeof(kv_class *));
    self->classes[class->number] = class;
    return class->number;
}

int kv_classify(kv_classifier *classifier, int64_t id) {
    int number = KV_NO_CLASS;
    if (!classifier->db->failed)
        sqlite3_bind_int64(classifier->query, 1, id);
    if (kv_db_next(classifier->db, classifier->query))
        number = admit(classifier, class_of_row(classifier->query), id);
    sqlite3_reset(classifier->query);
    return classifier->numbers[id] = number;
}
