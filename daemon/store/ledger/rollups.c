/* Rollups only save time, so the choice of them may change freely.
 *
 * Each shape of question is tried under a few sets of label keys, the most detailed first. It gets
 * a rollup if that is much smaller than what a search would read without it. */
#include "daemon/store/ledger/rollups.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/ledger/totals.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_CELLS = 1 << 15, LEAST_GAIN = 3, FEW_ENTRIES = 64 };
enum { MOST_KEY_SETS = 2 * KV_DETAILED_KEYS };

static const int64_t all_keys = KV_ALL_DETAILS & -2 * KV_BY_JOB;

kv_rollup kv_rollup_find(kv_db *db, int64_t node, int64_t required, int64_t wanted, int64_t most) {
    sqlite3_stmt *rows = kv_db_query(db,
                                     "SELECT block, details, cells FROM rollups WHERE node = ?1"
                                     " AND cells <= ?3 AND details & ?2 = ?2 ORDER BY cells",
                                     "lll", node, required, most);
    kv_rollup best = {0};
    while ((!best.block || wanted & ~best.details) && kv_db_next(db, rows)) {
        int64_t details = sqlite3_column_int64(rows, 1);
        if (!best.block ||
            __builtin_popcountll(details & wanted) > __builtin_popcountll(best.details & wanted))
            best =
                (kv_rollup){sqlite3_column_int64(rows, 0), details, sqlite3_column_int64(rows, 2)};
    }
    sqlite3_reset(rows);
    return best;
}

typedef struct {
    kv_db *db;
    int64_t node;
    int most_cells;
    int64_t known_keys; /* no entry has any other, so every rollup tells those apart */
    kv_classifier *kernels[4], *places[4]; /* by their two details */
} parent;

static kv_classifier *label_classifier(const parent *self, int64_t details) {
    kv_label_rule rules[KV_DETAILED_KEYS] = {0};
    int count = 0;
    for (int64_t id = 1; id <= KV_DETAILED_KEYS; id++)
        if (details & self->known_keys & kv_detail_of_key(id))
            rules[count++] = (kv_label_rule){.key = id};
    return kv_label_classifier_new(self->db, rules, count);
}

static kv_criteria criteria_of(const parent *self, int64_t details, kv_classifier *labels) {
    kv_criteria criteria = kv_criteria_new();
    criteria.shown = details;
    criteria.classifiers[KV_AT_KERNEL] = self->kernels[details / KV_BY_OP % 4];
    criteria.classifiers[KV_AT_PLACE] = self->places[details / KV_BY_TARGET % 4];
    criteria.classifiers[KV_AT_LABELS] = labels;
    return criteria;
}

/* Cells of one class share their example, which a search then looks up once. */
static void name_entries(const kv_totals *totals, kv_entry_field field, kv_entry *entries) {
    const kv_classifier *classifier = totals->criteria->classifiers[field];
    if (!classifier)
        return;
    int32_t *examples = kv_allocate(classifier->classes.count + 1, sizeof *examples);
    for (int i = totals->cells.count - 1; i >= 0; i--)
        examples[totals->cells.keys[i].parts[field]] = totals->sums[i].examples[field];
    for (int i = 0; i < totals->cells.count; i++)
        entries[i].at[field] = examples[totals->cells.keys[i].parts[field]];
    free(examples);
}

static void store(const parent *self, const kv_totals *totals) {
    kv_entry *entries = kv_allocate(totals->cells.count, sizeof *entries);
    for (int i = 0; i < totals->cells.count; i++) {
        entries[i].at[KV_AT_CREATED] = (int64_t)kv_cell_day(&totals->cells.keys[i]) * KV_DAY_MS;
        entries[i].at[KV_AT_OUTCOME] = kv_cell_outcome(&totals->cells.keys[i]);
        entries[i].at[KV_AT_JOBS] = totals->sums[i].jobs;
    }
    for (int field = 0; field < KV_NAMED_FIELDS; field++)
        name_entries(totals, field, entries);
    kv_db_run(self->db, "INSERT INTO rollups VALUES (?, ?, ?, ?)", "lill", self->node,
              totals->cells.count, totals->criteria->shown,
              kv_view_write(self->db, entries, totals->cells.count));
    free(entries);
}

/* Above the segments, what the last child has no rollup for would take reading all the leaves. */
static bool is_within_reach(const parent *self, int64_t details) {
    return kv_node_level(self->node) == KV_SEGMENT_LEVEL ||
           kv_rollup_find(self->db, self->node - 1, details, 0, MOST_CELLS).block;
}

/* Gives the number of cells, or 0 if there are too many. */
static int add_up(const parent *self, int64_t details, kv_classifier *labels, bool keep) {
    if (!is_within_reach(self, details))
        return 0;
    kv_criteria criteria =
        criteria_of(self, details | KV_BY_OUTCOME | (all_keys & ~self->known_keys), labels);
    kv_totals totals = {.db = self->db, .criteria = &criteria, .most = self->most_cells};
    kv_ledger_search_in(self->db, self->node, &criteria, kv_totals_add, &totals);
    int cells = totals.cells.count <= totals.most ? totals.cells.count : 0;
    if (keep && cells && totals.entry_count > MAX(FEW_ENTRIES, LEAST_GAIN * cells))
        store(self, &totals);
    kv_totals_free(&totals);
    return cells;
}

/* A host comes with its target. */
static bool is_shape(int64_t details) {
    return !(details & KV_BY_HOST) || details & KV_BY_TARGET;
}

static int cells_under(const parent *self, int64_t keys) {
    kv_classifier *labels = label_classifier(self, keys);
    int cells = add_up(self, keys, labels, false);
    kv_classifier_free(labels);
    return cells;
}

static void write_shapes(const parent *self, int64_t keys) {
    kv_classifier *labels = label_classifier(self, keys);
    if (add_up(self, keys, labels, false))
        for (int64_t shape = KV_BY_JOB - KV_BY_OP; shape >= 0; shape -= KV_BY_OP)
            if (is_shape(shape))
                add_up(self, shape | keys, labels, true);
    kv_classifier_free(labels);
}

typedef struct {
    int64_t detail;
    int cells;
} label_key;

static int by_cells(const void *a, const void *b) {
    return ((const label_key *)a)->cells - ((const label_key *)b)->cells;
}

/* The sets of keys are: all; fewer and fewer, leaving out the one with the most values; each alone;
 * and none. A key that splits nothing is in every set, and one with too many values is in none. */
static int list_key_sets(const parent *self, int64_t sets[MOST_KEY_SETS]) {
    label_key keys[KV_DETAILED_KEYS];
    int count = 0, plain_cells = cells_under(self, 0);
    int64_t constant = 0, splitting = 0;
    for (int64_t rest = self->known_keys; rest; rest &= rest - 1) {
        label_key key = {rest & -rest, cells_under(self, rest & -rest)};
        if (key.cells == plain_cells) {
            constant |= key.detail;
        } else if (key.cells) {
            splitting |= key.detail;
            keys[count++] = key;
        }
    }
    qsort(keys, count, sizeof *keys, by_cells);
    int64_t *set = sets;
    for (int i = count - 1; i > 0; splitting &= ~keys[i--].detail)
        *set++ = constant | splitting;
    for (int i = 0; i < count; i++)
        *set++ = constant | keys[i].detail;
    *set++ = constant;
    return (int)(set - sets);
}

static int64_t known_keys(kv_db *db) {
    int64_t keys = 0, count = kv_db_integer(db, "SELECT max(id) FROM label_keys", "");
    for (int64_t id = 1; id <= MIN(count, KV_DETAILED_KEYS); id++)
        keys |= kv_detail_of_key(id);
    return keys;
}

static kv_classifier *classifier_by(kv_db *db, const char *columns, const char *table) {
    return kv_classifier_new(db, kv_sql("SELECT %s FROM %s WHERE id = ?1", columns, table), table);
}

bool kv_rollups_write(kv_db *db, int64_t node, int64_t entry_count, int nth) {
    parent self = {db,
                   node,
                   (int)MIN(entry_count / LEAST_GAIN, MOST_CELLS),
                   known_keys(db),
                   {NULL, classifier_by(db, "op", "kernels"), classifier_by(db, "dtype", "kernels"),
                    classifier_by(db, "op, dtype", "kernels")},
                   {NULL, classifier_by(db, "backend, target", "places"), NULL,
                    classifier_by(db, "backend, target, host", "places")}};
    int64_t sets[MOST_KEY_SETS];
    bool exists = nth < list_key_sets(&self, sets);
    if (exists)
        write_shapes(&self, sets[nth]);
    for (int i = 0; i < 4; i++) {
        kv_classifier_free(self.kernels[i]);
        kv_classifier_free(self.places[i]);
    }
    return exists;
}
