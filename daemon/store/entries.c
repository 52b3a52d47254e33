#include "daemon/store/entries.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/codes.h"
#include "daemon/store/ledger/tree.h"

#include <stdlib.h>
#include <sys/param.h>

bool kv_entry_next(kv_db *db, sqlite3_stmt *rows, kv_entry *entry) {
    if (!kv_db_next(db, rows))
        return false;
    for (int field = 0; field < KV_ENTRY_FIELDS; field++)
        entry->at[field] = sqlite3_column_int64(rows, field);
    return true;
}

static int read_some(kv_db *db, sqlite3_stmt *rows, kv_entry *entries, int most) {
    int count = 0;
    while (count < most && kv_entry_next(db, rows, &entries[count]))
        count++;
    return count;
}

void kv_entries_add(kv_db *db, const kv_entry *entry) {
    if (!db->unposted)
        db->unposted = kv_allocate(KV_LEAF_ENTRIES, sizeof *db->unposted);
    if (db->pending.entry_count == KV_LEAF_ENTRIES)
        kv_entries_post(db);
    db->unposted[db->pending.entry_count++] = *entry;
}

void kv_entries_withdraw(kv_db *db, kv_entry job) {
    kv_db_run(db,
              "INSERT INTO marks VALUES ('replaced_' || ?, 1)"
              " ON CONFLICT DO UPDATE SET value = value + 1",
              "l", job.at[KV_AT_OUTCOME]);
    job.at[KV_AT_SEQ] = 0;
    job.at[KV_AT_OUTCOME] += KV_WITHDRAWN;
    kv_entries_add(db, &job);
}

/* Once for each stretch of entries from one place. A clock that runs ahead mustn't hide a later
 * silence. */
static void note_reports(kv_db *db, const kv_entry *entries, int count) {
    int64_t reported_ms = -1, judged_ms = 0;
    for (int i = 0; i < count; i++) {
        const int64_t *at = entries[i].at;
        if (KV_JUDGED_ROWS >> at[KV_AT_OUTCOME] & 1)
            reported_ms = MAX(reported_ms, at[KV_AT_CREATED]);
        if (at[KV_AT_OUTCOME] == KV_ROW_PASS || at[KV_AT_OUTCOME] == KV_ROW_FAIL)
            judged_ms = MAX(judged_ms, at[KV_AT_CREATED]);
        if (reported_ms < 0 || (i + 1 < count && entries[i + 1].at[KV_AT_PLACE] == at[KV_AT_PLACE]))
            continue;
        kv_db_run(db,
                  "INSERT INTO hosts SELECT target, host, min(?2, ?4), min(?3, ?4) FROM places"
                  " WHERE id = ?1 ON CONFLICT DO UPDATE SET"
                  " reported_ms = max(reported_ms, excluded.reported_ms),"
                  " judged_ms = max(judged_ms, excluded.judged_ms)",
                  "llll", at[KV_AT_PLACE], reported_ms, judged_ms, kv_now_ms());
        reported_ms = -1;
        judged_ms = 0;
    }
}

void kv_entries_post(kv_db *db) {
    if (!db->pending.entry_count)
        return;
    note_reports(db, db->unposted, db->pending.entry_count);
    kv_ledger_append(db, KV_JOB_BOOK, db->unposted, db->pending.entry_count);
    db->pending.entry_count = 0;
}

void kv_entries_post_rows(kv_db *db, kv_book book, sqlite3_stmt *rows) {
    kv_entry *entries = kv_reallocate(NULL, KV_LEAF_ENTRIES, sizeof *entries);
    for (int count = KV_LEAF_ENTRIES; count == KV_LEAF_ENTRIES;) {
        count = read_some(db, rows, entries, KV_LEAF_ENTRIES);
        kv_ledger_append(db, book, entries, count);
    }
    free(entries);
}

void kv_entries_post_backlog(kv_db *db) {
    static const char rows[] =
        "SELECT kernel, place, labels, outcome, jobs, created_ms, spread_ms, seq, run,"
        " standing, case_number(case_hash) FROM backlog WHERE book = ? ORDER BY rowid";
    for (kv_book book = KV_JOB_BOOK; book <= KV_RUN_BOOK; book++)
        kv_entries_post_rows(db, book, kv_db_query(db, rows, "i", (int)book));
    kv_db_run(db, "DELETE FROM backlog", "");
}
