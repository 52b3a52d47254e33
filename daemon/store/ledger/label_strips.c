#include "daemon/store/ledger/label_strips.h"

#include "daemon/store/ledger/details.h"

#include <string.h>

/* A key's strips lie together. */
static int64_t id_of(int64_t key, int64_t first_set) {
    return key << 40 | first_set;
}

/* Gives the size to store. */
static size_t encode(const int32_t *labels, kv_strip *strip) {
    int count = 0;
    for (int i = 0; i < KV_STRIP_SETS; i++) {
        int code = 0;
        while (code < count && strip->labels[code] != labels[i])
            code++;
        count += code == count;
        strip->labels[code] = labels[i];
        strip->codes[i] = (uint8_t)code;
    }
    return sizeof strip->codes + count * sizeof *strip->labels;
}

static size_t read_members(kv_db *db, int64_t key, int64_t first_set, kv_strip *strip) {
    int32_t labels[KV_STRIP_SETS] = {0};
    sqlite3_stmt *members =
        kv_db_query(db,
                    "SELECT labels - ?1, label FROM label_members WHERE labels BETWEEN ?1 AND ?2"
                    " AND key = (SELECT key FROM label_keys WHERE id = ?3)",
                    "lll", first_set, first_set + KV_STRIP_SETS - 1, key);
    while (kv_db_next(db, members))
        labels[sqlite3_column_int(members, 0)] = sqlite3_column_int(members, 1);
    return encode(labels, strip);
}

/* Only the first keys are packed, or jobs with keys of their own would fill the disk. */
void kv_strip_read(kv_db *db, int64_t key, int64_t first_set, bool full, kv_strip *strip) {
    memset(strip, 0, sizeof *strip);
    if (!full || key > KV_DETAILED_KEYS) {
        read_members(db, key, first_set, strip);
        return;
    }
    sqlite3_stmt *row =
        kv_db_query(db, "SELECT labels FROM label_strips WHERE id = ?", "l", id_of(key, first_set));
    if (!kv_db_next(db, row))
        return;
    const void *bytes = sqlite3_column_blob(row, 0);
    size_t size = sqlite3_column_bytes(row, 0);
    if (bytes && size > sizeof strip->codes && size <= sizeof *strip)
        memcpy(strip, bytes, size);
    else
        kv_db_check(db, SQLITE_CORRUPT);
    sqlite3_reset(row);
}

void kv_strips_pack(kv_db *db, int64_t first_set) {
    sqlite3_stmt *keys =
        kv_db_query(db,
                    "SELECT DISTINCT id FROM label_members CROSS JOIN label_keys USING (key)"
                    " WHERE labels BETWEEN ? AND ? AND id <= ?",
                    "lli", first_set, first_set + KV_STRIP_SETS - 1, (int)KV_DETAILED_KEYS);
    while (kv_db_next(db, keys)) {
        kv_strip strip;
        int64_t key = sqlite3_column_int64(keys, 0);
        size_t size = read_members(db, key, first_set, &strip);
        kv_db_run(db, "REPLACE INTO label_strips VALUES (?, ?)", "lb", id_of(key, first_set),
                  &strip, (int)size);
    }
}

void kv_strips_pack_all(kv_db *db) {
    int64_t last_set = kv_db_integer(db, "SELECT max(id) FROM label_sets", "");
    for (int64_t first = 0; first + KV_STRIP_SETS - 1 <= last_set; first += KV_STRIP_SETS)
        kv_strips_pack(db, first);
}
