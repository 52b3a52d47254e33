/* What a case keeps of the jobs that have expired. */
#include "daemon/store/cases.h"

#include "daemon/base/clock.h"
#include "daemon/store/cases/standings.h"
#include "daemon/store/cases/times.h"

/* clang-format off */

#define ON_HOST_OF_GAP "FROM observations WHERE (case_seq, place) = (?1, gaps.place)"
#define BACKWARDS " ORDER BY ran_ms DESC, job_id DESC"
#define BEFORE_GAP ON_HOST_OF_GAP " AND (ran_ms, job_id) < (gaps.ran_ms, gaps.job_id)" BACKWARDS

/* The jobs that the standings name, and those that onset.c went by: another host's pass that was
 * the last before a failure, the failing host's jobs on either side of it, and another's pass on the
 * earlier one's build. */
#define NEEDED                                                                                     \
    "WITH gaps AS MATERIALIZED (SELECT t.place, pass.ran_ms, pass.job_id"                          \
    "  FROM standings t CROSS JOIN observations pass WHERE t.case_seq = ?1 AND streak"             \
    "  AND (pass.case_seq, pass.failed) = (?1, 0) AND pass.place != t.place"                       \
    "  AND (pass.ran_ms, pass.job_id) ="                                                           \
    "  (SELECT ran_ms, job_id FROM observations WHERE case_seq = ?1 AND failed = 0"                \
    "   AND (ran_ms, job_id) < (failed_ms, failed_id)" BACKWARDS ")),"                             \
    " needed(id) AS (SELECT failed_id FROM standings WHERE case_seq = ?1"                          \
    "  UNION ALL SELECT since_id FROM standings WHERE case_seq = ?1"                               \
    "  UNION ALL SELECT good_id FROM standings WHERE case_seq = ?1"                                \
    "  UNION ALL SELECT job_id FROM gaps"                                                          \
    "  UNION ALL SELECT (SELECT job_id " BEFORE_GAP ") FROM gaps"                                  \
    "  UNION ALL SELECT (SELECT job_id " ON_HOST_OF_GAP                                            \
    "   AND (ran_ms, job_id) > (gaps.ran_ms, gaps.job_id) ORDER BY ran_ms, job_id) FROM gaps"      \
    "  UNION ALL SELECT (SELECT job_id FROM observations WHERE case_seq = ?1 AND failed = 0"       \
    "   AND +place != gaps.place AND build = (SELECT nullif(build, 0) " BEFORE_GAP ")"             \
    "   ORDER BY ran_ms, job_id) FROM gaps) "

/* It takes the case; the moment before which its observations may go; the two sides of the change
 * that began the oldest streak to be kept; and how many a host with a standing keeps of its own. */
#define DELETE_UNNEEDED(condition)                                                                 \
    NEEDED "DELETE FROM observations AS o WHERE case_seq = ?1 AND (ran_ms, job_id) < (?2, ?3)"     \
    " AND (ran_ms, job_id) != (?4, ?5) AND (ran_ms, job_id) != (?6, ?7)"                           \
    " AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = job_id)"                                       \
    " AND job_id NOT IN (SELECT id FROM needed WHERE id NOT NULL)"                                 \
    " AND (NOT EXISTS (SELECT 1 FROM standings t WHERE (t.case_seq, t.place) = (?1, o.place))"     \
    "  OR EXISTS (SELECT 1 FROM observations later"                                                \
    "   WHERE (later.case_seq, later.place) = (?1, o.place)"                                       \
    "   AND (later.ran_ms, later.job_id) > (o.ran_ms, o.job_id) LIMIT 1 OFFSET ?8 - 1))"           \
    " AND " condition

/* A failure that stays keeps the pass that followed it on its host, or it would seem to stand. */
static const char *const deletions[] = {
    DELETE_UNNEEDED("failed = 1"),
    DELETE_UNNEEDED("failed = 0 AND 1 IS NOT (SELECT failed FROM observations"
                    " WHERE (case_seq, place) = (?1, o.place)"
                    " AND (ran_ms, job_id) < (o.ran_ms, o.job_id)" BACKWARDS ")")};

/* clang-format on */

/* If every later job is taken out, the case needs this one's recent observations. */
void kv_case_trim(kv_db *db, int64_t job_seq) {
    kv_case_close(db);
    kv_observation job;
    kv_recent recent = {0};
    kv_track all = {db, kv_observation_of_job(db, job_seq, &job), 0};
    if (!all.seq)
        return;
    kv_times_trim(db, all.seq, &job.at);
    kv_track_recent(all, &job.at, &recent);
    if (recent.count < KV_RECENT)
        return;
    const kv_moment *oldest = &recent.items->at;
    kv_streak kept = kv_streak_up_to(all, recent.items);
    kv_db_run(db, "DELETE FROM standings WHERE case_seq = ? AND NOT status AND failed_ms < ?", "ll",
              all.seq, oldest->ran_ms - KV_EVIDENCE_DAYS * (int64_t)KV_DAY_MS);
    for (size_t i = 0; i < sizeof deletions / sizeof *deletions; i++)
        kv_db_run(db, deletions[i], "lltltlti", all.seq, oldest->ran_ms, oldest->job_id,
                  kept.first.at.ran_ms, kept.first.at.job_id, kept.before.at.ran_ms,
                  kept.before.at.job_id, (int)KV_RECENT);
}
