#include "daemon/store/cases/observations.h"

#include "daemon/base/clock.h"

#include <string.h>

const kv_moment kv_earliest = {INT64_MIN, ""}, kv_latest = {INT64_MAX, ""};

int kv_moment_compare(const kv_moment *a, const kv_moment *b) {
    if (a->ran_ms != b->ran_ms)
        return a->ran_ms < b->ran_ms ? -1 : 1;
    return strcmp(a->job_id, b->job_id);
}

int64_t kv_ran_ms(int64_t created_ms) {
    int64_t now = kv_now_ms();
    return created_ms > now + KV_DAY_MS ? now : created_ms;
}

bool kv_observation_next(kv_db *db, sqlite3_stmt *rows, kv_observation *each) {
    if (!kv_db_next(db, rows))
        return false;
    *each = (kv_observation){.at.ran_ms = sqlite3_column_int64(rows, 0),
                             .failed = sqlite3_column_int(rows, 2),
                             .excused = sqlite3_column_int(rows, 3),
                             .created_ms = sqlite3_column_int64(rows, 4),
                             .seed = sqlite3_column_int64(rows, 5),
                             .code = sqlite3_column_int64(rows, 6),
                             .series = sqlite3_column_int64(rows, 7),
                             .place = sqlite3_column_int64(rows, 8),
                             .labels = sqlite3_column_int64(rows, 9),
                             .run = sqlite3_column_int64(rows, 10),
                             .build = sqlite3_column_int64(rows, 11),
                             .build_ms = sqlite3_column_int64(rows, 12)};
    strncpy(each->at.job_id, kv_column_text(rows, 1), sizeof each->at.job_id - 1);
    return true;
}

kv_observation kv_observation_first(kv_db *db, sqlite3_stmt *rows) {
    kv_observation first = {.at = kv_earliest};
    kv_observation_next(db, rows, &first);
    sqlite3_reset(rows);
    return first;
}

int64_t kv_observation_of_job(kv_db *db, int64_t job_seq, kv_observation *found) {
    sqlite3_stmt *row = kv_db_query(
        db,
        "SELECT " KV_OBSERVATION_COLUMNS ", case_seq FROM jobs j"
        " CROSS JOIN series s ON s.id = j.series"
        " CROSS JOIN cases c USING (case_hash, backend, target) CROSS JOIN observations o"
        " WHERE j.seq = ? AND outcome IN (4, 5) AND case_seq = c.seq AND failed = outcome - 4"
        " AND o.ran_ms <= j.created_ms AND job_id = j.id ORDER BY o.ran_ms DESC",
        "l", job_seq);
    int64_t seq = kv_observation_next(db, row, found)
                      ? sqlite3_column_int64(row, KV_OBSERVATION_COLUMN_COUNT)
                      : 0;
    sqlite3_reset(row);
    return seq;
}

/* These take the case, a moment in two parts, a place and whether it failed. */
#define OF_CASE "SELECT " KV_OBSERVATION_COLUMNS " FROM observations o WHERE case_seq = ?1"
#define COUNTS                                                                                     \
    " AND NOT (failed AND EXISTS (SELECT 1 FROM places p CROSS JOIN retired_hosts r"               \
    " WHERE p.id = o.place AND r.host = p.host AND coalesce(r.target = p.target, 1)"               \
    " AND r.until_ms >= o.ran_ms))"
#define ANYWHERE OF_CASE COUNTS " AND failed = ?5"
#define ON_HOST OF_CASE COUNTS " AND place = ?4 AND +failed = ?5"
#define BACKWARDS " ORDER BY 1 DESC, 2 DESC"
#define BEFORE " AND (ran_ms, job_id) < (?2, ?3)" BACKWARDS
#define AFTER " AND (ran_ms, job_id) > (?2, ?3) ORDER BY 1, 2"
#define UP_TO " AND (ran_ms, job_id) <= (?2, ?3)"

sqlite3_stmt *kv_track_back(kv_track track, bool failed, const kv_moment *from) {
    return kv_db_query(track.db, track.place ? ON_HOST BEFORE : ANYWHERE BEFORE, "lltli", track.seq,
                       from->ran_ms, from->job_id, track.place, (int)failed);
}

sqlite3_stmt *kv_track_on(kv_track track, bool failed, const kv_moment *from) {
    return kv_db_query(track.db, track.place ? ON_HOST AFTER : ANYWHERE AFTER, "lltli", track.seq,
                       from->ran_ms, from->job_id, track.place, (int)failed);
}

kv_observation kv_track_before(kv_track track, bool failed, const kv_moment *from) {
    return kv_observation_first(track.db, kv_track_back(track, failed, from));
}

kv_observation kv_track_after(kv_track track, bool failed, const kv_moment *from) {
    return kv_observation_first(track.db, kv_track_on(track, failed, from));
}

kv_streak kv_streak_up_to(kv_track track, const kv_observation *end) {
    kv_observation before = kv_track_before(track, !end->failed, &end->at);
    kv_observation first = kv_track_after(track, end->failed, &before.at);
    return (kv_streak){kv_exists(&first) ? first : *end, before};
}

bool kv_passed_elsewhere(kv_db *db, int64_t seq, const kv_observation *failure,
                         const kv_moment *before) {
    return failure->build &&
           kv_db_integer(db,
                         "SELECT 1 FROM observations WHERE case_seq = ? AND failed = 0"
                         " AND ran_ms >= ? AND (ran_ms, job_id) < (?, ?) AND build = ?"
                         " AND place != ?",
                         "llltll", seq, failure->build_ms, before->ran_ms, before->job_id,
                         failure->build, failure->place);
}

static void read_backwards(kv_db *db, sqlite3_stmt *rows, kv_recent *recent) {
    kv_observation *end = recent->items + KV_RECENT, *oldest = end;
    while (oldest > recent->items && kv_observation_next(db, rows, oldest - 1))
        oldest--;
    sqlite3_reset(rows);
    recent->count = (int)(end - oldest);
    memmove(recent->items, oldest, recent->count * sizeof *oldest);
}

void kv_track_recent(kv_track track, const kv_moment *end, kv_recent *recent) {
    static const char on_host[] = OF_CASE COUNTS " AND place = ?4" UP_TO BACKWARDS;
    static const char anywhere[] = OF_CASE " AND failed = 0" UP_TO " UNION ALL " OF_CASE COUNTS
                                           " AND failed = 1" UP_TO BACKWARDS;
    read_backwards(track.db,
                   kv_db_query(track.db, track.place ? on_host : anywhere,
                               track.place ? "lltl" : "llt", track.seq, end->ran_ms, end->job_id,
                               track.place),
                   recent);
}

void kv_recent_retired(kv_db *db, int64_t seq, kv_recent *recent) {
    read_backwards(db, kv_db_query(db, OF_CASE " AND failed = 1" BACKWARDS, "l", seq), recent);
}
