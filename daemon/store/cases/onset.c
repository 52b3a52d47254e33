#include "daemon/store/cases/onset.h"

bool kv_was_fixed_between(kv_db *db, int64_t seq, const kv_observation *failure,
                          const kv_observation *pass, const kv_observation *next) {
    return kv_is_later_build(pass, failure) && kv_is_later_build(next, pass) &&
           !kv_passed_elsewhere(db, seq, failure, &next->at);
}

/* The host's streak may span two breaks, if it didn't run the case while that was whole. */
static kv_observation latest_break(kv_track host, const kv_streak *own,
                                   const kv_observation *failure) {
    kv_observation pass = kv_track_before((kv_track){host.db, host.seq, 0}, false, &failure->at);
    if (kv_ran_before(&pass, &own->first))
        return own->first;
    kv_observation before = kv_track_before(host, true, &pass.at);
    kv_observation after = kv_track_after(host, true, &pass.at);
    return kv_was_fixed_between(host.db, host.seq, &before, &pass, &after) ? after : own->first;
}

/* A failure on the good build itself is some bad board's, and no sign of this break. */
static kv_observation first_failure_after(kv_track all, const kv_observation *good,
                                          const kv_observation *start) {
    if (!kv_is_later_build(start, good))
        return good->place == start->place ? *start : kv_track_after(all, true, &good->at);
    sqlite3_stmt *rows = kv_track_on(all, true, &good->at);
    kv_observation each = *start;
    while (kv_observation_next(all.db, rows, &each) && !kv_is_later_build(&each, good))
        continue;
    sqlite3_reset(rows);
    return each;
}

kv_onset kv_onset_of(kv_db *db, int64_t seq, const kv_observation *failure) {
    kv_track host = {db, seq, failure->place}, all = {db, seq, 0};
    kv_streak own = kv_streak_up_to(host, failure);
    kv_observation start = latest_break(host, &own, failure);
    kv_observation later_pass = kv_track_after(all, false, &start.at);
    kv_observation good = kv_track_before(all, false, &start.at);
    if (kv_exists(&later_pass) || kv_passed_elsewhere(db, seq, &start, &start.at))
        return (kv_onset){start, own.before, true};
    return (kv_onset){first_failure_after(all, &good, &start), good, false};
}
