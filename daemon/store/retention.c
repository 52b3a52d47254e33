#include "daemon/store/records.h"

#include "daemon/store/cases.h"

/* Few enough that other writes wait only milliseconds. A larger run still goes in one piece. */
enum { SLICE_JOBS = 500 };

static void mark_expired(kv_db *db, const char *sql, int64_t seq) {
    kv_db_run(db, "UPDATE marks SET value = max(value, ?) WHERE name = 'expired_ms'", "l",
              kv_db_integer(db, sql, "l", seq));
}

/* Its entry in the ledger and its case stay. */
static void expire_job(kv_db *db, int64_t seq) {
    mark_expired(db, "SELECT created_ms FROM jobs WHERE seq = ?", seq);
    kv_case_trim(db, seq);
    kv_db_run(db, "DELETE FROM idempotency_keys WHERE owner = (SELECT id FROM jobs WHERE seq = ?)",
              "l", seq);
    kv_db_run(db, "DELETE FROM job_documents WHERE seq = ?", "l", seq);
    kv_db_run(db, "DELETE FROM jobs WHERE seq = ?", "l", seq);
}

static int expire_lone_jobs(kv_db *db, int64_t before_ms) {
    int count = 0;
    for (int64_t seq; count < SLICE_JOBS; count++) {
        seq = kv_db_integer(
            db, "SELECT seq FROM jobs WHERE run IS NULL AND created_ms < ? AND outcome >= 3", "l",
            before_ms);
        if (!seq)
            break;
        expire_job(db, seq);
    }
    return count;
}

/* Gives how many rows went. */
static int expire_run(kv_db *db, int64_t run) {
    int count = 1;
    for (int64_t seq; (seq = kv_db_integer(db, "SELECT seq FROM jobs WHERE run = ?", "l", run));
         count++)
        expire_job(db, seq);
    mark_expired(db, "SELECT created_ms FROM runs WHERE seq = ?", run);
    kv_db_run(db, "DELETE FROM idempotency_keys WHERE owner = (SELECT id FROM runs WHERE seq = ?)",
              "l", run);
    kv_db_run(db, "DELETE FROM run_documents WHERE seq = ?", "l", run);
    kv_db_run(db, "DELETE FROM runs WHERE seq = ?", "l", run);
    return count;
}

/* A run is old once its newest job and shard are. Its shards go before it. */
static int64_t next_old_run(kv_db *db, int64_t before_ms) {
    return kv_db_integer(
        db,
        "SELECT coalesce((SELECT seq FROM runs WHERE merged_id = r.id), seq) FROM runs r"
        " WHERE merged_id IS NULL AND created_ms < ?1 AND state NOT IN ('running', 'open')"
        " AND NOT EXISTS (SELECT 1 FROM runs part WHERE (part.seq = r.seq OR part.merged_id = r.id)"
        "  AND (part.created_ms >= ?1 OR EXISTS (SELECT 1 FROM jobs WHERE run = part.seq"
        "   AND (created_ms >= ?1 OR outcome < 3))))",
        "l", before_ms);
}

bool kv_db_expire(kv_db *db, kv_expiry *expiry, kv_error *error) {
    int count = expire_lone_jobs(db, expiry->before_ms);
    for (int64_t run; count < SLICE_JOBS && (run = next_old_run(db, expiry->before_ms));)
        count += expire_run(db, run);
    kv_db_run(db, "PRAGMA incremental_vacuum", "");
    expiry->more = count >= SLICE_JOBS;
    return kv_db_ok(db, error);
}
