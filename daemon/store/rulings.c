#include "daemon/store/rulings.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/cases.h"
#include "daemon/store/filter.h"
#include "daemon/store/items.h"

static const char *const nouns[] = {"waiver", "retirement", "acceptance"};

static int64_t find(kv_db *db, kv_ruling_kind kind, const char *id, kv_error *error) {
    int64_t seq =
        kv_db_integer(db, "SELECT seq FROM rulings WHERE id = ? AND kind = ?", "ti", id, (int)kind);
    if (!seq && kv_db_ok(db, error))
        kv_fail(error, KV_NOT_FOUND, "there is no %s with the id %.64s", nouns[kind], id);
    return seq;
}

/* Only the expiry and the withdrawal ever change, so the scope needs no update. */
bool kv_db_import_ruling(kv_db *db, const kv_ruling_record *ruling, bool *fresh, kv_error *error) {
    kv_db_run(
        db,
        "INSERT INTO rulings VALUES (NULL, ?1, ?2, ?3 ->> 'case', ?3 ->> 'op', ?3 ->> 'dtype',"
        " ?3 ->> 'backend', ?3 ->> 'target', ?3 ->> 'host', ?3 ->> 'labels', ?3 ->> 'reason',"
        " ?3 ->> 'link', ?4, ?5, ?6, ?7, ?3 ->> 'first_slow') ON CONFLICT (id) DO UPDATE"
        " SET (updated_ms, expires_ms, withdrawn) = (?5, ?6, ?7)"
        " WHERE kind = ?2 AND (?7, ?5, ?6) > (withdrawn, updated_ms, expires_ms)",
        "titllli", ruling->id, (int)ruling->kind, ruling->terms, ruling->created_ms,
        ruling->updated_ms, ruling->expires_ms, (int)ruling->withdrawn);
    *fresh = !db->failed && sqlite3_changes(db->connection);
    if (*fresh)
        kv_cases_apply_ruling(db, find(db, ruling->kind, ruling->id, error));
    return kv_db_ok(db, error);
}

static bool has_reported(kv_db *db, const char *terms) {
    return kv_db_integer(db,
                         "SELECT 1 FROM cases WHERE case_hash = ?1 ->> 'case'"
                         " AND coalesce(backend = ?1 ->> 'backend', 1)"
                         " AND coalesce(target = ?1 ->> 'target', 1)"
                         " UNION ALL SELECT 1 FROM hosts WHERE host = ?1 ->> 'host'"
                         " AND coalesce(target = ?1 ->> 'target', 1)",
                         "t", terms);
}

static bool has_slowdown(kv_db *db, const char *terms) {
    kv_case_close(db);
    return kv_db_integer(
        db,
        "SELECT 1" KV_SLOWDOWNS " AND coalesce(case_hash = ?1 ->> 'case', 1)"
        " AND coalesce(backend = ?1 ->> 'backend', 1) AND coalesce(target = ?1 ->> 'target', 1)"
        " AND (SELECT coalesce(op = ?1 ->> 'op', 1) AND coalesce(dtype = ?1 ->> 'dtype', 1)"
        "  FROM series WHERE id = p.series) AND (?1 ->> 'first_slow' IS NULL"
        "  OR ?1 ->> 'first_slow' = " KV_BUILD_NAME("p.since_build") ")",
        "t", terms);
}

bool kv_db_add_ruling(kv_db *db, const kv_ruling_record *ruling, kv_error *error) {
    if (kv_db_integer(db, "SELECT count(*) FROM rulings WHERE kind = ? AND NOT withdrawn", "i",
                      (int)ruling->kind) >= KV_MAX_RULINGS)
        return kv_invalid(error, "", "there are %d %ss, which is the limit; withdraw some first",
                          KV_MAX_RULINGS, nouns[ruling->kind]);
    if (ruling->kind == KV_RETIREMENT && !has_reported(db, ruling->terms))
        return kv_db_ok(db, error) &&
               kv_invalid(error, "",
                          "no such case or host has reported, so there is nothing to retire; "
                          "/v1/cases and /v1/targets list them");
    if (ruling->kind == KV_ACCEPTANCE && !has_slowdown(db, ruling->terms))
        return kv_db_ok(db, error) &&
               kv_invalid(error, "",
                          "no slowdown is in this scope, so there is nothing to accept; "
                          "/v1/slowdowns lists them");
    return kv_db_import_ruling(db, ruling, &(bool){0}, error);
}

/* The time only rises, so that an import can tell which version is the later. */
bool kv_db_amend_ruling(kv_db *db, const kv_ruling_record *ruling, kv_error *error) {
    int64_t seq = find(db, ruling->kind, ruling->id, error);
    if (!seq)
        return false;
    if (kv_db_integer(db, "SELECT withdrawn FROM rulings WHERE seq = ?", "l", seq))
        return ruling->withdrawn ||
               kv_fail(error, KV_CONFLICT, "this %s was withdrawn; make a new one",
                       nouns[ruling->kind]);
    kv_db_run(db,
              "UPDATE rulings SET updated_ms = max(updated_ms + 1, ?1), withdrawn = ?2,"
              " expires_ms = iif(?2, expires_ms, ?3) WHERE seq = ?4",
              "lill", ruling->updated_ms, (int)ruling->withdrawn, ruling->expires_ms, seq);
    kv_cases_apply_ruling(db, seq);
    return kv_db_ok(db, error);
}

/* A retirement lapses once its case or its host has run again. */
#define RETIREMENT_ITEM                                                                            \
    "json_set(" KV_RULING_TERMS ", '$.state', CASE WHEN withdrawn THEN 'withdrawn'"                \
    " WHEN EXISTS (SELECT 1 FROM hosts h WHERE h.host = r.host"                                    \
    "  AND coalesce(r.target = h.target, 1) AND reported_ms <= r.created_ms)"                      \
    " OR EXISTS (SELECT 1 FROM cases c WHERE c.case_hash = r.case_hash"                            \
    "  AND coalesce(r.backend = c.backend, 1) AND coalesce(r.target = c.target, 1)"                \
    "  AND ran_ms <= r.created_ms) THEN 'active' ELSE 'lapsed' END)"

#define ACCEPTANCE_ITEM                                                                            \
    "json_set(" KV_RULING_TERMS ", '$.state', iif(withdrawn, 'withdrawn', 'active'))"

#define ITEMS                                                                                      \
    "SELECT CASE kind WHEN 0 THEN " KV_WAIVER_ITEM " WHEN 1 THEN " RETIREMENT_ITEM                 \
    " ELSE " ACCEPTANCE_ITEM " END, seq FROM rulings r WHERE"

char *kv_db_ruling_document(kv_db *db, kv_ruling_kind kind, const char *id, kv_error *error) {
    int64_t seq = find(db, kind, id, error);
    sqlite3_stmt *row = kv_db_query(db, ITEMS " seq = ?2", "ll", kv_now_ms(), seq);
    char *document = kv_db_next(db, row) ? kv_duplicate(kv_column_text(row, 0)) : NULL;
    sqlite3_reset(row);
    kv_db_ok(db, error);
    return document;
}

static bool list(kv_db *db, kv_ruling_kind kind, const kv_filter *filter, kv_page *page,
                 kv_error *error) {
    sqlite3_stmt *rows = kv_db_query(
        db, ITEMS " +kind = ?2 AND withdrawn = ?3 AND seq < ?4 ORDER BY seq DESC", "liil",
        kv_now_ms(), (int)kind, (int)filter->withdrawn, page->cursor ? page->cursor : INT64_MAX);
    kv_page_fill(db, rows, page);
    return kv_db_ok(db, error);
}

bool kv_db_list_waivers(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    return list(db, KV_WAIVER, filter, page, error);
}

bool kv_db_list_retirements(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    return list(db, KV_RETIREMENT, filter, page, error);
}

bool kv_db_list_acceptances(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    return list(db, KV_ACCEPTANCE, filter, page, error);
}

bool kv_db_export_rulings(kv_db *db, kv_ruling_kind kind, kv_item_visitor *visit, void *context,
                          kv_error *error) {
    sqlite3_stmt *rows =
        kv_db_query(db, "SELECT " KV_RULING_TERMS " FROM rulings r WHERE +kind = ? ORDER BY seq",
                    "i", (int)kind);
    while (kv_db_next(db, rows))
        visit(context, kv_column_text(rows, 0));
    return kv_db_ok(db, error);
}
