#include "daemon/store/group_names.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/codes.h"
#include "daemon/store/selection.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static void set_member(kv_group_names *names, kv_group_name *name, const char *json) {
    name->length = (int)(strlen(names->key) + strlen(json) + strlen(":,"));
    name->member = kv_reallocate(NULL, name->length + 1, 1);
    stpcpy(stpcpy(stpcpy(stpcpy(name->member, names->key), ":"), json), ",");
    names->longest = MAX(names->longest, name->length);
}

static void name_days(const kv_totals *totals, kv_group_names *names) {
    for (int i = 0; i < totals->cells.count; i++) {
        kv_group_name *name = kv_group_name_of(names, &totals->cells.keys[i]);
        if (name->member)
            continue;
        name->rank = (int)(name - names->names);
        name->id = names->first + name->rank;
        kv_time_text time = kv_time_format(name->id * KV_DAY_MS);
        char json[sizeof time.text + 2];
        snprintf(json, sizeof json, "\"%.*s\"", (int)strcspn(time.text, "T"), time.text);
        set_member(names, name, json);
    }
}

/* Takes the row that a cell has as its example. Unless the key's field is told apart, that is 0,
 * which has no labels. */
static sqlite3_stmt *select_name(kv_db *db, kv_group_key key) {
    if (key.field == KV_AT_LABELS)
        return kv_db_query_built(db,
                                 kv_sql("SELECT value, json_quote(value), label FROM label_members"
                                        " WHERE labels = ? AND key = %Q",
                                        key.name));
    return kv_db_query_built(db, kv_sql("SELECT %s, json_quote(%s), id FROM %s WHERE id = ?",
                                        key.name, key.name, key.table));
}

typedef struct {
    char *text; /* NULL for a label that is lacking */
    kv_group_name *name;
} unranked;

static unranked look_up(kv_db *db, sqlite3_stmt *query, int64_t example, kv_group_names *names,
                        kv_group_name *name) {
    unranked found = {NULL, name};
    const char *json = "null";
    if (kv_db_next(db, kv_db_rebind(db, query, example))) {
        found.text = kv_duplicate(kv_column_text(query, 0));
        json = kv_column_text(query, 1);
        name->id = sqlite3_column_int64(query, 2);
    }
    set_member(names, name, json);
    sqlite3_reset(query);
    return found;
}

static int by_text(const void *a, const void *b) {
    const char *left = ((const unranked *)a)->text, *right = ((const unranked *)b)->text;
    return left && right ? strcmp(left, right) : !right - !left;
}

static void name_classes(const kv_totals *totals, kv_group_key key, kv_group_names *names) {
    sqlite3_stmt *query = select_name(totals->db, key);
    unranked *found = kv_allocate(names->count, sizeof *found);
    int count = 0;
    for (int i = 0; i < totals->cells.count; i++) {
        kv_group_name *name = kv_group_name_of(names, &totals->cells.keys[i]);
        if (!name->member)
            found[count++] =
                look_up(totals->db, query, totals->sums[i].examples[key.field], names, name);
    }
    sqlite3_finalize(query);
    qsort(found, count, sizeof *found, by_text);
    for (int i = 1; i < count; i++)
        found[i].name->rank = found[i - 1].name->rank + (by_text(&found[i - 1], &found[i]) != 0);
    for (int i = 0; i < count; i++)
        free(found[i].text);
    free(found);
}

static char *quoted(kv_db *db, const char *text) {
    sqlite3_stmt *row = kv_db_query(db, "SELECT json_quote(?)", "t", text);
    char *json = kv_duplicate(kv_db_next(db, row) ? kv_column_text(row, 0) : "");
    sqlite3_reset(row);
    return json;
}

kv_group_names kv_group_names_of(const kv_totals *totals, const char *key_text) {
    kv_group_key key = kv_group_key_of(key_text);
    kv_group_names names = {key.field, quoted(totals->db, key_text), .first = INT32_MAX};
    int last = 0;
    for (int i = 0; i < totals->cells.count; i++) {
        int number = kv_cell_number(&totals->cells.keys[i], key.field);
        names.first = MIN(names.first, number);
        last = MAX(last, number);
    }
    names.count = MAX(last - names.first + 1, 1);
    names.names = kv_allocate(names.count, sizeof *names.names);
    if (key.field == KV_AT_CREATED)
        name_days(totals, &names);
    else
        name_classes(totals, key, &names);
    return names;
}

void kv_group_names_free(kv_group_names *names) {
    for (int i = 0; i < names->count; i++)
        free(names->names[i].member);
    free(names->names);
    free(names->key);
}
