#include "daemon/store/records.h"

#include "daemon/store/sql/db.h"

#include <stdio.h>
#include <string.h>

bool kv_db_claim_key(kv_db *db, const char *key, const char *fingerprint, const char *id,
                     char owner[KV_UUID_SIZE], kv_error *error) {
    kv_db_run(db, "INSERT OR IGNORE INTO idempotency_keys VALUES (?, ?, ?)", "ttt", key,
              fingerprint, id);
    sqlite3_stmt *claim =
        kv_db_query(db, "SELECT fingerprint, owner FROM idempotency_keys WHERE key = ?", "t", key);
    if (!kv_db_next(db, claim))
        return kv_db_ok(db, error);
    snprintf(owner, KV_UUID_SIZE, "%s", kv_column_text(claim, 1));
    if (strcmp(kv_column_text(claim, 0), fingerprint) != 0)
        return kv_fail(error, KV_INVALID,
                       "this Idempotency-Key was already used with another request, which made %s",
                       owner);
    return true;
}
