/* A shard is a run of its own, and its jobs stay with it. The merged run is made from the shards.
 */
#include "daemon/store/cases.h"
#include "daemon/store/entries.h"

/* The attempt and its jobs stay readable, and only stop counting. */
static void replace(kv_db *db, int64_t run) {
    sqlite3_stmt *jobs = kv_db_query(db, KV_JOB_ENTRIES " run = ? AND outcome >= 3", "l", run);
    for (kv_entry job; kv_entry_next(db, jobs, &job);) {
        kv_case_forget(db, job.at[KV_AT_SEQ]);
        kv_entries_withdraw(db, job);
    }
    kv_db_run(db, "UPDATE runs SET replaced = 1 WHERE seq = ?", "l", run);
    kv_db_run(db,
              "UPDATE run_documents SET document = json_set(document, '$.replaced', json('true'))"
              " WHERE seq = ?",
              "l", run);
}

/* The order doesn't depend on arrival, so daemons that swap exports agree. What replaced one
 * attempt is better than those that it beats, so a replaced attempt still competes. */
static int64_t losing_attempt(kv_db *db, int64_t seq, bool replaced) {
    return kv_db_integer(db,
                         "SELECT seq FROM (SELECT other.seq, other.replaced, row_number() OVER"
                         "  (ORDER BY other.cut_short, other.created_ms DESC, other.id DESC) place"
                         "  FROM runs this JOIN runs other USING (merged_id, shard_index)"
                         "  WHERE this.seq = ?1 AND other.retry_host IS this.retry_host)"
                         " WHERE NOT replaced AND (place > 1 OR seq = ?1 AND ?2)",
                         "li", seq, replaced);
}

void kv_shard_settle(kv_db *db, int64_t seq, bool replaced) {
    for (int64_t loser; (loser = losing_attempt(db, seq, replaced));)
        replace(db, loser);
}

/* The first of the attempts lends the merged run what its shards have in common. Several hosts may
 * each stand for a run's only shard. */
#define SHARDS                                                                                     \
    "attempts AS MATERIALIZED (SELECT * FROM runs JOIN run_documents USING (seq)"                  \
    " WHERE merged_id = ?1 AND state IN ('done', 'cancelled')"                                     \
    " ORDER BY replaced, shard_index, host, created_ms DESC, id),"                                 \
    " shards AS (SELECT * FROM attempts WHERE NOT replaced)"

static void write_row(kv_db *db, const char *id) {
    kv_db_run(db,
              "INSERT INTO runs (id, created_ms, name, backend, host, target, labels, run_key,"
              " shard_count, listed) SELECT ?1, created_ms, name, backend, '', target, labels,"
              " run_key, shard_count, 1 FROM runs"
              " WHERE merged_id = ?1 AND state IN ('done', 'cancelled')"
              " AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1) LIMIT 1",
              "t", id);
    kv_db_run(db,
              "WITH " SHARDS " UPDATE runs SET labels = (SELECT labels FROM attempts),"
              " (created_ms, state, verdict) = (SELECT"
              "  coalesce(min(created_ms), (SELECT created_ms FROM attempts)),"
              "  iif(count(*) < runs.shard_count, 'incomplete', 'done'),"
              "  CASE WHEN max(verdict = 'fail') THEN 'fail'"
              "   WHEN count(*) < runs.shard_count OR max(verdict = 'error' OR cut_short)"
              "    THEN 'error'"
              "   WHEN max(verdict = 'pass') THEN 'pass' ELSE 'skip' END FROM shards)"
              " WHERE id = ?1",
              "t", id);
}

#define LISTED(condition)                                                                          \
    "json((SELECT json_group_array(json_object('index', shard_index, 'id', id, 'host', host,"      \
    " 'verdict', verdict)) FROM attempts WHERE " condition "))"
#define BOTH_LISTS                                                                                 \
    "'$.shards', " LISTED("NOT replaced") ", '$.replaced_attempts', " LISTED("replaced")

/* The first attempt's document, with what differs between shards set anew. */
static void write_document(kv_db *db, const char *id) {
    kv_db_run(
        db,
        "WITH RECURSIVE " SHARDS ","
        " merged AS (SELECT *, (SELECT document FROM attempts) document FROM runs WHERE id = ?1),"
        " indexes(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM indexes"
        "  WHERE i + 1 < (SELECT shard_count FROM merged)),"
        " counts AS MATERIALIZED (SELECT c.key, CAST(total(c.value) AS INTEGER) n"
        "  FROM shards, json_each(document, '$.counts') c GROUP BY c.key ORDER BY min(c.id))"
        " REPLACE INTO run_documents SELECT seq, json_set(json_remove(document,"
        "   '$.shard', '$.sharded', '$.replaced', '$.merged_run', '$.env.host'),"
        "  '$.id', id, '$.state', state, '$.verdict', verdict, '$.shard_count', shard_count,"
        "  '$.summary', format('%s%s', (SELECT format(iif(count(*) > merged.shard_count,"
        "    '%d hosts', '%d of %d shards'), count(*), merged.shard_count) FROM shards),"
        "   (SELECT ': ' || group_concat(n || ' ' || key, ', ') FROM counts WHERE n)),"
        "  '$.total', (SELECT CAST(total(document ->> 'total') AS INTEGER) FROM shards),"
        "  '$.counts', json(iif(EXISTS (SELECT 1 FROM counts),"
        "   (SELECT json_group_object(key, n) FROM counts),"
        "   (SELECT json_group_object(key, 0) FROM json_each(document, '$.counts')))),"
        "  '$.missing_shards', json((SELECT json_group_array(i) FROM indexes"
        "   WHERE i NOT IN (SELECT shard_index FROM shards))), " BOTH_LISTS ","
        "  '$.created_at', time_text(created_ms),"
        "  '$.finished_at', iif(state = 'done',"
        "   (SELECT max(document ->> 'finished_at') FROM shards), NULL))"
        " FROM merged",
        "t", id);
}

typedef struct {
    int64_t labels, created_ms;
} traits;

static traits traits_of(kv_db *db, const char *id) {
    traits found = {-1, -1};
    sqlite3_stmt *row =
        kv_db_query(db, "SELECT labels, created_ms FROM runs WHERE id = ?", "t", id);
    if (kv_db_next(db, row))
        found = (traits){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    sqlite3_reset(row);
    return found;
}

/* New labels need new entries for every part. A time is only sought in the run's own. */
void kv_shard_merge(kv_db *db, const char *merged_id, int64_t shard) {
    traits before = traits_of(db, merged_id);
    write_row(db, merged_id);
    write_document(db, merged_id);
    traits after = traits_of(db, merged_id);
    sqlite3_stmt *parts =
        kv_db_query(db,
                    "SELECT merged.seq, part.seq FROM runs merged, runs part WHERE merged.id = ?1"
                    " AND (part.id = ?1 OR part.merged_id = ?1) AND part.state != 'arriving'"
                    " AND (part.seq = ?2 OR ?3 OR ?4 AND part.id = ?1)",
                    "tlii", merged_id, shard, after.labels != before.labels,
                    after.created_ms != before.created_ms);
    while (kv_db_next(db, parts))
        kv_row_enter_run(db, sqlite3_column_int64(parts, 0), sqlite3_column_int64(parts, 1));
}
