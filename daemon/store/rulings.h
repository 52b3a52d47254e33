/* What people have decided: waivers of failures, retirements of cases and hosts, and acceptances of
 * slowdowns. */
#pragma once

#include "daemon/model/ruling.h"
#include "daemon/store/query.h"

/* Of each kind, without those that were withdrawn. Every failure is tried against every waiver. */
enum { KV_MAX_RULINGS = 10000 };

typedef struct {
    kv_ruling_kind kind;
    const char *id;
    const char
        *terms; /* a JSON object with the scope, the reason and the link, as the API has them */
    int64_t created_ms, updated_ms;
    int64_t expires_ms; /* a waiver's */
    bool withdrawn;
} kv_ruling_record;

/* Refuses one too many, the retirement of a case or a host that has never reported, and an
 * acceptance that takes no slowdown off the list. */
bool kv_db_add_ruling(kv_db *db, const kv_ruling_record *ruling, kv_error *error);

/* Gives the ruling with that kind and id the record's `updated_ms`, and its expiry or its
 * withdrawal. A withdrawal is final. */
bool kv_db_amend_ruling(kv_db *db, const kv_ruling_record *ruling, kv_error *error);

/* `fresh` is false if the stored one is the same or later. */
bool kv_db_import_ruling(kv_db *db, const kv_ruling_record *ruling, bool *fresh, kv_error *error);

/* A new string, or NULL with KV_NOT_FOUND. */
char *kv_db_ruling_document(kv_db *db, kv_ruling_kind kind, const char *id, kv_error *error);

/* The latest comes first. Of the filter, they heed only `withdrawn`. */
kv_list kv_db_list_waivers, kv_db_list_retirements, kv_db_list_acceptances;

/* Visits all of a kind, without what follows from the cases and the clock. */
bool kv_db_export_rulings(kv_db *db, kv_ruling_kind kind, kv_item_visitor *visit, void *context,
                          kv_error *error);
