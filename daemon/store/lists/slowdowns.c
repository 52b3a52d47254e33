/* The slowdowns that are listed, by their series, the newest first. */
#include "daemon/store/filter.h"
#include "daemon/store/items.h"

/* clang-format off */

static const char slowdowns[] =
    "SELECT (" KV_SLOWDOWN_ITEM("chosen.id") "), id FROM (SELECT p.id" KV_SLOWDOWNS
    " AND p.id < ?1 AND coalesce(case_hash = ?2, 1) AND coalesce(backend = ?3, 1)"
    " AND coalesce(target = ?4, 1) AND (SELECT coalesce(op = ?5, 1) AND coalesce(dtype = ?6, 1)"
    "  FROM series WHERE id = p.series)"
    " AND (?7 IS NULL OR ?7 = " KV_BUILD_NAME("p.since_build") ")"
    " AND (?8 IS NULL OR (case_hash, backend, target) IN (SELECT x.case_hash, s.backend, s.target"
    "  FROM jobs x CROSS JOIN series s ON s.id = x.series WHERE run IN " KV_PARTS_OF("?8") "))"
    " ORDER BY p.id DESC LIMIT ?9 + 1) chosen ORDER BY id DESC";

/* clang-format on */

bool kv_db_list_slowdowns(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    if (filter->run_id && !kv_db_require_run(db, filter->run_id, error))
        return false;
    kv_page_fill(db,
                 kv_db_query(db, slowdowns, "lttttttti", page->cursor ? page->cursor : INT64_MAX,
                             filter->case_hash, filter->backend, filter->target, filter->op,
                             filter->dtype, filter->first_slow, filter->run_id, page->limit),
                 page);
    return kv_db_ok(db, error);
}
