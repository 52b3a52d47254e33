/* A page of targets, by name, each with its hosts. */
#include "daemon/store/lists/targets.h"

#include "daemon/base/clock.h"
#include "daemon/store/filter.h"

bool kv_db_list_targets(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error) {
    int64_t now_ms = kv_now_ms();
    sqlite3_stmt *rows =
        kv_db_query(db,
                    KV_TARGETS("1") " SELECT item, row_number() OVER (ORDER BY target)"
                                    " FROM targets ORDER BY target LIMIT -1 OFFSET ?4",
                    "ltll", now_ms, filter->target, now_ms - filter->silence_ms, page->cursor);
    kv_page_fill(db, rows, page);
    return kv_db_ok(db, error);
}
