#include "daemon/store/lists/picks.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <stdlib.h>

kv_picks kv_picks_for(const kv_page *page) {
    return (kv_picks){.seqs = kv_allocate(page->limit + 2, sizeof(int64_t)),
                      .wanted = page->limit + 1,
                      .open = {1, page->cursor ? page->cursor - 1 : INT64_MAX}};
}

void kv_picks_offer(kv_picks *picks, int64_t seq) {
    if (!kv_picks_would_take(picks, seq))
        return;
    int place = picks->count;
    while (place && picks->seqs[place - 1] < seq)
        place--;
    if (place && picks->seqs[place - 1] == seq)
        return;
    memmove(picks->seqs + place + 1, picks->seqs + place, (picks->count - place) * sizeof seq);
    picks->seqs[place] = seq;
    picks->count += picks->count < picks->wanted;
    if (picks->count == picks->wanted)
        picks->open.low = picks->seqs[picks->count - 1] + 1;
}

void kv_picks_offer_rows(kv_db *db, kv_picks *picks, sqlite3_str *sql) {
    sqlite3_str_appendf(sql, " AND x.seq BETWEEN %lld AND %lld ORDER BY 1 DESC LIMIT %d",
                        (long long)picks->open.low, (long long)picks->open.high, picks->wanted);
    sqlite3_stmt *rows = kv_db_query_built(db, sql);
    while (kv_db_next(db, rows))
        kv_picks_offer(picks, sqlite3_column_int64(rows, 0));
    sqlite3_finalize(rows);
}

bool kv_picks_deliver(kv_db *db, kv_picks *picks, const char *item_sql, kv_page *page,
                      kv_error *error) {
    int given = 0;
    int64_t now_ms = kv_now_ms();
    while (given < picks->count && given < page->limit && !page->full) {
        sqlite3_stmt *item = kv_db_query(db, item_sql, "ll", now_ms, picks->seqs[given++]);
        if (kv_db_next(db, item))
            page->visit(page->context, kv_column_text(item, 0));
    }
    page->cursor = picks->count > given ? picks->seqs[given - 1] : 0;
    free(picks->seqs);
    return kv_db_ok(db, error);
}
