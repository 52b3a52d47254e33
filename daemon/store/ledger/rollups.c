/* Choosing and writing a parent's rollups. They only save time, so the choice may change freely.
 *
 * Each shape of question gets one under each of a few sets of label keys, if that at least halves
 * the entries. The sets are: none; the steady keys, which between them split the entries little, as
 * a board's name does; any one other key, such as a commit, alone and with those; and all. */
#include "daemon/store/ledger/tree.h"

#include "daemon/base/memory.h"
#include "daemon/store/codes.h"
#include "daemon/store/ledger/tally.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_CELLS = 1 << 16, STEADY_GROWTH = 4, SHAPES = KV_BY_JOB };

static const int64_t all_keys = KV_ALL_DETAILS & -2 * KV_BY_JOB;

typedef struct {
    kv_db *db;
    int64_t node;
    int most_cells;
    int64_t unused_keys; /* no entry has these, so every rollup tells them apart */
    kv_classifier *kernels, *hosts, *targets;
} parent;

static kv_classifier *label_classifier(const parent *self, int64_t keys) {
    if (keys == self->unused_keys)
        return NULL;
    sqlite3_str *sql =
        kv_sql("SELECT group_concat(label) FROM label_members CROSS JOIN label_keys k"
               " USING (key) WHERE labels = ?1 AND %lld >> k.id & %d",
               (long long)keys, KV_BY_JOB);
    return kv_classifier_new(self->db, sql, "label_sets");
}

static kv_entry entry_of(const kv_sieve *sieve, const kv_cell *cell) {
    kv_entry entry = {{[KV_AT_CASE] = cell->key.case_number,
                       [KV_AT_CREATED] = (int64_t)cell->key.day * KV_DAY_MS,
                       [KV_AT_OUTCOME] = cell->key.outcome,
                       [KV_AT_JOBS] = cell->jobs}};
    for (int field = 0; field < KV_NAMED_FIELDS; field++)
        if (sieve->classifiers[field])
            entry.at[field] = sieve->classifiers[field]->classes[cell->key.classes[field]]->example;
    return entry;
}

static void store(const parent *self, const kv_tally *tally) {
    kv_entry *entries = kv_allocate(tally->count, sizeof *entries);
    for (int i = 0; i < tally->count; i++)
        entries[i] = entry_of(tally->sieve, &tally->cells[i]);
    size_t size;
    kv_zone zone = kv_zone_of(entries, tally->count);
    void *bytes = kv_block_pack(&zone, entries, &size);
    kv_db_run(self->db, "INSERT INTO rollups VALUES (NULL, ?, ?, ?, ?, ?)", "lllbb", self->node,
              (int64_t)size, tally->sieve->shown, &zone, (int)sizeof zone, bytes, (int)size);
    free(bytes);
    free(entries);
}

/* Gives the number of cells, or 0 if there are more than `most`. */
static int add_up(const parent *self, int64_t details, kv_classifier *labels, int most, bool keep) {
    kv_sieve sieve = kv_sieve_new();
    sieve.shown = details;
    sieve.classifiers[KV_AT_KERNEL] = details & KV_BY_KERNEL ? self->kernels : NULL;
    sieve.classifiers[KV_AT_PLACE] = details & KV_BY_HOST ? self->hosts : self->targets;
    sieve.classifiers[KV_AT_LABELS] = labels;
    kv_tally tally = {.db = self->db, .sieve = &sieve, .most = most};
    kv_ledger_search_under(self->db, self->node, &sieve, kv_tally_add, &tally);
    int count = tally.count <= most ? tally.count : 0;
    if (count && keep)
        store(self, &tally);
    kv_tally_free(&tally);
    return count;
}

static int cells_under(const parent *self, int64_t keys, int most) {
    kv_classifier *labels = label_classifier(self, keys);
    int count = add_up(self, KV_BY_TARGET | keys, labels, MIN(most, self->most_cells), false);
    kv_classifier_free(labels);
    return count;
}

static bool includes_any(int shape, uint32_t shapes) {
    for (; shapes; shapes &= shapes - 1)
        if (!(__builtin_ctz(shapes) & ~shape))
            return true;
    return false;
}

/* A case has one kernel, so that comes free. Runs are only ever sought by their place. */
static bool is_asked(const parent *self, int shape) {
    if (self->node >= kv_book_nodes(KV_RUN_BOOK).low)
        return shape <= (KV_BY_TARGET | KV_BY_HOST);
    return !(shape & KV_BY_CASE) || shape & KV_BY_KERNEL;
}

/* Takes and gives a set of shapes known to be too fine, which more details can't mend. */
static uint32_t write_shapes(const parent *self, int64_t keys, uint32_t too_fine) {
    kv_classifier *labels = label_classifier(self, keys);
    for (int shape = KV_BY_TARGET; shape < SHAPES; shape += 2 * KV_BY_TARGET) {
        if (is_asked(self, shape) && !includes_any(shape, too_fine) &&
            !add_up(self, shape | keys, labels, self->most_cells, true))
            too_fine |= 1U << shape;
    }
    kv_classifier_free(labels);
    return too_fine;
}

static int64_t unused_keys(kv_db *db) {
    int64_t keys = all_keys, known = kv_db_integer(db, "SELECT max(id) FROM label_keys", "");
    for (int64_t id = 1; id <= MIN(known, KV_DETAILED_KEYS); id++)
        keys &= ~kv_detail_of_key(id);
    return keys;
}

static void write_rollups(const parent *self) {
    int64_t unused = self->unused_keys, steady = unused;
    int plain_cells = cells_under(self, unused, self->most_cells), steady_cells = plain_cells;
    for (int64_t rest = plain_cells ? all_keys & ~unused : 0; rest; rest &= rest - 1) {
        int cells = cells_under(self, steady | (rest & -rest), STEADY_GROWTH * plain_cells);
        steady |= cells ? rest & -rest : 0;
        steady_cells = cells ? cells : steady_cells;
    }

    bool steady_splits = steady_cells > plain_cells; /* if not, its rollups serve without it */
    uint32_t too_fine = steady_splits ? write_shapes(self, unused, 0) : 0;
    uint32_t too_fine_if_steady = write_shapes(self, steady, too_fine), too_fine_for_any = 0;
    int64_t others = all_keys & ~steady;
    for (int64_t rest = others; rest; rest &= rest - 1) {
        uint32_t alone = steady_splits ? write_shapes(self, unused | (rest & -rest), too_fine) : 0;
        too_fine_for_any |= write_shapes(self, steady | (rest & -rest), alone | too_fine_if_steady);
    }
    if (others & (others - 1))
        write_shapes(self, all_keys, too_fine_for_any);
}

void kv_node_roll_up(kv_db *db, int64_t node, int64_t entry_count) {
    parent self = {db,
                   node,
                   (int)MIN(entry_count / 2, MOST_CELLS),
                   unused_keys(db),
                   kv_classifier_new(db, kv_sql("SELECT ?1"), "kernels"),
                   kv_classifier_new(db, kv_sql("SELECT ?1"), "places"),
                   kv_classifier_new(db, kv_sql("SELECT backend, target FROM places WHERE id = ?1"),
                                     "places")};
    write_rollups(&self);
    kv_classifier_free(self.kernels);
    kv_classifier_free(self.hosts);
    kv_classifier_free(self.targets);
}
