/* The values that one group key has in some totals. */
#pragma once

#include "daemon/store/ledger/totals.h"

typedef struct {
    char *member; /* in JSON, with the key before it and a comma after */
    int length;
    int rank;   /* from 0, by their bytes with null first; the same for the same value */
    int64_t id; /* the day, or a row of the key's table that has the value, or 0 */
} kv_group_name;

typedef struct {
    kv_entry_field field;
    char *key;            /* in JSON */
    kv_group_name *names; /* by class, or by day from the first */
    int first, count;
    int longest; /* member */
} kv_group_names;

kv_group_names kv_group_names_of(const kv_totals *totals, const char *key_text);
void kv_group_names_free(kv_group_names *names);

static inline kv_group_name *kv_group_name_of(const kv_group_names *names, const kv_key *cell) {
    return &names->names[kv_cell_number(cell, names->field) - names->first];
}
