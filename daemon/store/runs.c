#include "daemon/store/records.h"

#include "daemon/store/entries.h"
#include "daemon/store/rows.h"
#include "daemon/store/transfer.h"

#include <stdio.h>
#include <string.h>

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static int shard_count(const kv_run_record *run) {
    return run->shard_count ? run->shard_count : 1;
}

/* The same on every daemon, so a merged run keeps its id when it is exported. */
static kv_fingerprint merged_id_of(const kv_run_record *run) {
    char count[16];
    snprintf(count, sizeof count, "%d", shard_count(run));
    const char *identity[] = {or_empty(run->run_key), or_empty(run->name), or_empty(run->backend),
                              or_empty(run->target), count};
    return kv_fingerprint_of(identity, sizeof identity / sizeof *identity);
}

static bool is_shard(const kv_run_record *run) {
    return run->run_key && *run->run_key;
}

int64_t kv_row_run(kv_db *db, const char *id, int64_t created_ms) {
    int64_t seq = kv_db_integer(db, "SELECT seq FROM runs WHERE id = ?", "t", id);
    if (seq)
        return seq;
    kv_db_run(db, "INSERT INTO runs (id, created_ms, state, listed) VALUES (?, ?, 'arriving', 0)",
              "tl", id, created_ms);
    return sqlite3_last_insert_rowid(db->connection);
}

void kv_row_enter_run(kv_db *db, int64_t listed, int64_t part) {
    kv_db_run(
        db,
        "INSERT OR IGNORE INTO places SELECT NULL, backend, host, target FROM runs WHERE seq = ?",
        "l", part);
    sqlite3_stmt *entry =
        kv_db_query(db,
                    "SELECT 0, places.id, x.labels, ?3, 1, x.created_ms, 0, ?1, ?2, 0, 0"
                    " FROM runs part JOIN places USING (backend, host, target), runs x"
                    " WHERE x.seq = ?1 AND part.seq = ?2",
                    "lli", listed, part, listed == part ? KV_OWN_PART : KV_SHARD_PART);
    kv_entries_post_rows(db, KV_RUN_BOOK, entry);
}

/* All but the state. A shard joins its merged run only when it is final. */
static void describe(kv_db *db, const kv_run_record *run, int64_t seq, bool final) {
    int64_t labels = kv_row_label_set(db, run->labels, run->label_count);
    kv_db_run(db,
              "UPDATE runs SET created_ms = ?, verdict = ?, name = ?, backend = ?, host = ?,"
              " target = ?, labels = ? WHERE seq = ?",
              "ltttttll", run->created_ms, run->verdict ? kv_verdict_names[run->verdict] : NULL,
              or_empty(run->name), or_empty(run->backend), or_empty(run->host),
              or_empty(run->target), labels, seq);
    if (!is_shard(run))
        return;
    kv_fingerprint merged = merged_id_of(run);
    kv_db_run(db,
              "UPDATE runs SET run_key = ?, shard_index = ?, shard_count = ?, merged_id = ?,"
              " cut_short = ?, retry_host = iif(?, NULL, host) WHERE seq = ?",
              "tiitiil", run->run_key, run->shard_index, shard_count(run),
              final ? merged.text : NULL, strcmp(run->state, "cancelled") == 0,
              run->sharded || shard_count(run) > 1, seq);
}

static void write_texts(kv_db *db, const kv_run_record *run, int64_t seq, bool final) {
    kv_db_run(db,
              "REPLACE INTO run_documents SELECT seq,"
              " CASE WHEN merged_id IS NULL THEN ?2"
              "  WHEN NOT replaced THEN json_set(?2, '$.merged_run', merged_id)"
              "  ELSE json_set(?2, '$.merged_run', merged_id, '$.replaced', json('true')) END"
              " FROM runs WHERE seq = ?1",
              "lt", seq, run->document);
    if (final)
        kv_db_run(db, "DELETE FROM run_requests WHERE seq = ?", "l", seq);
    else if (run->request)
        kv_db_run(db, "INSERT OR IGNORE INTO run_requests VALUES (?, ?)", "lt", seq, run->request);
}

static void join_merged_run(kv_db *db, const kv_run_record *run, int64_t seq) {
    kv_shard_settle(db, seq, run->replaced);
    kv_shard_merge(db, merged_id_of(run).text, seq);
}

bool kv_db_put_run(kv_db *db, const kv_run_record *run, kv_error *error) {
    int64_t seq = kv_row_run(db, run->id, run->created_ms);
    if (!kv_db_integer(db,
                       "SELECT state IN ('arriving', 'running', 'open') FROM runs WHERE seq = ?",
                       "l", seq))
        return kv_db_ok(db, error);
    bool final = strcmp(run->state, "done") == 0 || strcmp(run->state, "cancelled") == 0;
    bool joins = final && is_shard(run);
    describe(db, run, seq, final);
    kv_db_run(db, "UPDATE runs SET state = ?, listed = ? WHERE seq = ?", "til", run->state, !joins,
              seq);
    write_texts(db, run, seq, final);
    if (joins)
        join_merged_run(db, run, seq);
    else
        kv_row_enter_run(db, seq, seq);
    return kv_db_ok(db, error);
}

/* All that an import can add to a stored run is that it has been replaced since. */
static void note_replacement(kv_db *db, const kv_run_record *run) {
    int64_t seq =
        kv_db_integer(db, "SELECT seq FROM runs WHERE id = ? AND merged_id = ? AND NOT replaced",
                      "tt", run->id, merged_id_of(run).text);
    if (seq)
        join_merged_run(db, run, seq);
}

bool kv_db_announce_run(kv_db *db, const kv_run_record *run, kv_error *error) {
    if (kv_db_integer(db,
                      "SELECT coalesce((SELECT state != 'arriving' FROM runs WHERE id = ?),"
                      " (SELECT value >= ? FROM marks WHERE name = 'expired_ms'))",
                      "tl", run->id, run->created_ms)) {
        if (run->replaced)
            note_replacement(db, run);
        return kv_db_ok(db, error);
    }
    int64_t seq = kv_row_run(db, run->id, run->created_ms);
    describe(db, run, seq, true);
    if (is_shard(run))
        join_merged_run(db, run, seq);
    return kv_db_ok(db, error);
}

bool kv_db_import_run(kv_db *db, const kv_run_record *run, bool *fresh, kv_error *error) {
    *fresh = kv_db_integer(db, "SELECT state = 'arriving' FROM runs WHERE id = ?", "t", run->id);
    return *fresh ? kv_db_put_run(db, run, error) : kv_db_ok(db, error);
}
