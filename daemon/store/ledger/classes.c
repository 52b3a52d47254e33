#include "daemon/store/ledger/classes.h"

#include "daemon/base/memory.h"
#include "daemon/store/ledger/label_strips.h"
#include "daemon/store/sql/hash.h"

#include <stdlib.h>
#include <sys/param.h>

static kv_classifier *classifier_of(kv_db *db, const char *table, int rule_count) {
    kv_classifier *self = kv_allocate(1, sizeof *self + rule_count * sizeof *self->rules);
    self->db = db;
    self->id_count = kv_db_integer_built(db, kv_sql("SELECT max(rowid) FROM %s", table)) + 1;
    self->numbers = kv_allocate(self->id_count, sizeof *self->numbers);
    self->rule_count = rule_count;
    return self;
}

kv_classifier *kv_classifier_new(kv_db *db, sqlite3_str *query, const char *table) {
    kv_classifier *self = classifier_of(db, table, 0);
    self->query = kv_db_query_built(db, query);
    return self;
}

kv_classifier *kv_label_classifier_new(kv_db *db, const kv_label_rule *rules, int count) {
    kv_classifier *self = classifier_of(db, "label_sets", count);
    memcpy(self->rules, rules, count * sizeof *rules);
    kv_numbering_reserve(&self->classes, 1);
    kv_number_of(&self->classes, &(kv_key){{0}}); /* class 1, which the rules split */
    return self;
}

void kv_classifier_free(kv_classifier *classifier_or_null) {
    if (!classifier_or_null)
        return;
    sqlite3_finalize(classifier_or_null->query);
    kv_numbering_free(&classifier_or_null->classes);
    free(classifier_or_null->numbers);
    free(classifier_or_null);
}

void kv_classifier_confine(kv_classifier *classifier, int64_t label_key,
                           const unsigned char *among) {
    classifier->among = among;
    classifier->among_key = label_key;
    memset(classifier->numbers, 0, classifier->id_count * sizeof *classifier->numbers);
}

static int class_of_row(kv_classifier *self) {
    const char *texts[KV_MOST_CLASS_TEXTS];
    int count = sqlite3_column_count(self->query);
    for (int i = 0; i < count; i++)
        texts[i] = kv_column_text(self->query, i);
    XXH128_hash_t name = kv_hash_strings(texts, count);
    kv_key key;
    memcpy(&key, &name, sizeof key);
    kv_numbering_reserve(&self->classes, 1);
    return kv_number_of(&self->classes, &key) + 1;
}

static void classify_row(kv_classifier *self, int64_t id) {
    bool found = (!self->among || isset(self->among, id)) &&
                 kv_db_next(self->db, kv_db_rebind(self->db, self->query, id));
    self->numbers[id] = found ? class_of_row(self) : KV_NO_CLASS;
    sqlite3_reset(self->query);
}

static void require(int32_t label, const kv_strip *strip, int32_t *numbers, int count) {
    for (int i = 0; i < count; i++)
        numbers[i] |= -(strip->labels[strip->codes[i]] != label); /* KV_NO_CLASS, unbranched */
}

static int class_under(kv_classifier *self, int64_t key, int32_t class, int32_t label) {
    if (class == KV_NO_CLASS || (key == self->among_key && isclr(self->among, label)))
        return KV_NO_CLASS;
    return kv_number_of(&self->classes, &(kv_key){{class, label}}) + 1;
}

/* Most sets are in the class of the last one with their label, and go where that went. */
static void split(kv_classifier *self, int64_t key, const kv_strip *strip, int32_t *numbers,
                  int count) {
    int32_t from[KV_STRIP_SETS] = {0}, to[KV_STRIP_SETS] = {0};
    kv_numbering_reserve(&self->classes, count);
    for (int i = 0; i < count; i++) {
        int code = strip->codes[i];
        if (from[code] != numbers[i]) {
            from[code] = numbers[i];
            to[code] = class_under(self, key, numbers[i], strip->labels[code]);
        }
        numbers[i] = to[code];
    }
}

/* All the sets of its strip at once. */
static void classify_sets(kv_classifier *self, int64_t id) {
    int64_t first = id - id % KV_STRIP_SETS;
    int count = (int)MIN(KV_STRIP_SETS, self->id_count - first);
    int32_t *numbers = self->numbers + first;
    for (int i = 0; i < count; i++)
        numbers[i] = 1;
    for (const kv_label_rule *rule = self->rules; rule < self->rules + self->rule_count; rule++) {
        kv_strip strip;
        kv_strip_read(self->db, rule->key, first, count == KV_STRIP_SETS, &strip);
        if (rule->label)
            require((int32_t)rule->label, &strip, numbers, count);
        else
            split(self, rule->key, &strip, numbers, count);
    }
}

void kv_classify(kv_classifier *classifier, int64_t id) {
    (classifier->query ? classify_row : classify_sets)(classifier, id);
}
