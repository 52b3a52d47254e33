/* What a case keeps of the jobs that have expired. */
#include "daemon/store/cases.h"

#include "daemon/base/clock.h"
#include "daemon/store/cases/standings.h"

/* These take the case, and the moment before which its observations may go. */
#define OLD_AND_EXPIRED                                                                            \
    " case_seq = ?1 AND (ran_ms, job_id) < (?2, ?3)"                                               \
    " AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = job_id)"

/* A host with a standing needs its own latest observations, and those that the standing names. The
 * next two moments are the sides of the change that began the oldest streak to be kept. */
#define UNNEEDED                                                                                   \
    OLD_AND_EXPIRED " AND (ran_ms, job_id) != (?4, ?5) AND (ran_ms, job_id) != (?6, ?7)"           \
                    " AND NOT EXISTS (SELECT 1 FROM standings t WHERE t.case_seq = ?1 AND"         \
                    "  (o.job_id IN (since_id, good_id, failed_id) OR t.place = o.place"           \
                    "   AND NOT EXISTS (SELECT 1 FROM observations later"                          \
                    "    WHERE (later.case_seq, later.place) = (?1, o.place)"                      \
                    "    AND (later.ran_ms, later.job_id) > (o.ran_ms, o.job_id)"                  \
                    "    LIMIT 1 OFFSET ?8 - 1)))"

static void delete_unneeded(kv_db *db, const char *sql, int64_t seq, const kv_observation *oldest,
                            const kv_streak *kept) {
    kv_db_run(db, sql, "lltltlti", seq, oldest->at.ran_ms, oldest->at.job_id, kept->first.at.ran_ms,
              kept->first.at.job_id, kept->before.at.ran_ms, kept->before.at.job_id,
              (int)KV_RECENT);
}

/* If every later job is taken out, the case needs this one's recent observations. A failure that
 * stays keeps the pass that followed it on its host, or it would seem to stand. */
void kv_case_trim(kv_db *db, int64_t job_seq) {
    kv_case_close(db);
    kv_observation job;
    kv_recent recent = {0};
    kv_track all = {db, kv_observation_of_job(db, job_seq, &job), 0};
    if (all.seq)
        kv_track_recent(all, &job.at, &recent);
    if (recent.count < KV_RECENT)
        return;
    const kv_observation *oldest = recent.items;
    kv_streak kept = kv_streak_up_to(all, oldest);
    kv_db_run(db, "DELETE FROM standings WHERE case_seq = ? AND NOT status AND failed_ms < ?", "ll",
              all.seq, oldest->at.ran_ms - KV_EVIDENCE_DAYS * (int64_t)KV_DAY_MS);
    delete_unneeded(db, "DELETE FROM observations AS o WHERE failed = 1 AND" UNNEEDED, all.seq,
                    oldest, &kept);
    delete_unneeded(db,
                    "DELETE FROM observations AS o WHERE failed = 0 AND" UNNEEDED
                    " AND 1 IS NOT (SELECT failed FROM observations earlier"
                    "  WHERE (earlier.case_seq, earlier.place) = (?1, o.place)"
                    "  AND (earlier.ran_ms, earlier.job_id) < (o.ran_ms, o.job_id)"
                    "  ORDER BY earlier.ran_ms DESC, earlier.job_id DESC)",
                    all.seq, oldest, &kept);
}
