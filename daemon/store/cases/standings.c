#include "daemon/store/cases/standings.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/cases/coverage.h"
#include "daemon/store/cases/onset.h"

#include <stdlib.h>

static kv_flakiness signs_lately(const kv_recent *own) {
    int64_t from_ms = own->items[own->count - 1].at.ran_ms - KV_EVIDENCE_DAYS * (int64_t)KV_DAY_MS;
    int first = 0;
    while (own->items[first].at.ran_ms < from_ms)
        first++;
    return kv_flakiness_of(own->items + first, own->count - first);
}

static void write_row(kv_track host, const kv_recent *own, const kv_observation *failure,
                      int streak) {
    kv_flakiness signs = signs_lately(own);
    kv_onset onset = streak ? kv_onset_of(host.db, host.seq, failure)
                            : (kv_onset){*failure, {.at = kv_earliest}, true};
    const kv_observation *bad = &onset.first_bad, *good = &onset.last_good;
    kv_db_run(host.db,
              "REPLACE INTO standings VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
              " ?, ?, ?, NULL, 0)",
              "lliiiiiiltlliltlltl", host.seq, host.place, streak, (int)onset.own_fault,
              (int)signs.in_one_run, (int)signs.in_one_build, (int)signs.across_builds,
              (int)signs.one_off, failure->at.ran_ms, failure->at.job_id, failure->series,
              failure->labels, (int)failure->excused, bad->at.ran_ms, bad->at.job_id, bad->build,
              good->at.ran_ms, kv_exists(good) ? good->at.job_id : NULL, good->build);
    kv_cover_standing(host.db, host.seq, host.place);
}

static void work_out(kv_track host) {
    kv_recent own;
    kv_track_recent(host, &kv_latest, &own);
    int length = kv_streak_length(own.items, own.count);
    if (own.count && own.items[own.count - 1].failed)
        write_row(host, &own, &own.items[own.count - 1], length);
    else if (length < own.count && length < KV_SETTLED)
        write_row(host, &own, &own.items[own.count - 1 - length], 0);
    else
        kv_db_run(host.db, "DELETE FROM standings WHERE (case_seq, place) = (?, ?)", "ll", host.seq,
                  host.place);
}

/* A host's row depends on what others did before its failure, and on whether any has passed since.
 * So a job that arrives in its turn changes few rows, however many hosts fail. */
bool kv_standings_update(kv_db *db, const kv_case_news *news) {
    static const char next_affected[] =
        "SELECT place FROM standings WHERE case_seq = ? AND place > ? AND place != ? AND streak"
        " AND (failed_ms >= ? OR ? AND NOT own_fault) ORDER BY place";
    if (news->earliest_ms != INT64_MIN &&
        !kv_db_integer(db, "SELECT 1 FROM observations WHERE case_seq = ? AND failed = 1", "l",
                       news->seq))
        return false;
    work_out((kv_track){db, news->seq, news->place});
    for (int64_t place = 0;
         (place = kv_db_integer(db, next_affected, "lllli", news->seq, place, news->place,
                                news->earliest_ms, (int)news->passed));)
        work_out((kv_track){db, news->seq, place});
    return true;
}

bool kv_standings_rebuild(kv_db *db, int64_t seq) {
    sqlite3_stmt *places = kv_db_query(
        db, "SELECT DISTINCT +place FROM observations WHERE case_seq = ? AND failed = 1", "l", seq);
    bool has_failed = false;
    for (; kv_db_next(db, places); has_failed = true)
        work_out((kv_track){db, seq, sqlite3_column_int64(places, 0)});
    return has_failed;
}

/* Whether any failure is of a build that a later one has followed. */
static bool may_be_cleared(kv_db *db, const kv_standings *standings) {
    int64_t newest_ms = kv_db_integer(db,
                                      "SELECT max(first_ms) FROM builds"
                                      " WHERE backend = (SELECT backend FROM places WHERE id = ?)",
                                      "l", standings->items[0].failure.place);
    for (const kv_standing *each = standings->items; each < standings->items + standings->count;
         each++)
        if (each->streak && each->failure.build && each->failure.build_ms < newest_ms)
            return true;
    return false;
}

/* A failure stands until its host passes, or another does on a later build. One walk back through
 * the passes serves all the hosts, and goes no further than one of them needs. */
static void clear_failures(kv_db *db, int64_t seq, kv_standings *standings) {
    if (!standings->count || !may_be_cleared(db, standings))
        return;
    sqlite3_stmt *passes = kv_track_back((kv_track){db, seq, 0}, false, &kv_latest);
    kv_observation pass, newest = {0};
    bool more = kv_observation_next(db, passes, &pass);
    for (kv_standing *each = standings->items; each < standings->items + standings->count; each++) {
        if (!each->stands || !each->failure.build)
            continue;
        for (; more && kv_ran_before(&each->failure, &pass) &&
               !kv_is_later_build(&newest, &each->failure);
             more = kv_observation_next(db, passes, &pass))
            if (!newest.build || kv_is_later_build(&pass, &newest))
                newest = pass;
        each->stands = !kv_is_later_build(&newest, &each->failure);
    }
    sqlite3_reset(passes);
}

static kv_case_status status_at(sqlite3_stmt *row, int column) {
    return (kv_case_status)sqlite3_column_int(row, KV_OBSERVATION_COLUMN_COUNT + column);
}

static bool next_standing(kv_db *db, int64_t seq, sqlite3_stmt *rows, kv_standing *each) {
    if (!kv_observation_next(db, rows, &each->failure))
        return false;
    each->stored_status = status_at(rows, 0);
    each->signs = (kv_flakiness){status_at(rows, 1), status_at(rows, 2), status_at(rows, 3),
                                 status_at(rows, 4)};
    each->streak = sqlite3_column_int(rows, KV_OBSERVATION_COLUMN_COUNT + 5);
    each->stands = each->streak > 0;
    each->first_bad = each->failure;
    if (each->stands)
        each->first_bad = kv_observation_first(
            db, kv_db_query(db,
                            "SELECT " KV_OBSERVATION_COLUMNS " FROM standings t CROSS JOIN"
                            " observations o USING (case_seq) WHERE (case_seq, t.place) = (?, ?)"
                            " AND (failed, ran_ms, job_id) = (1, since_ms, since_id)",
                            "ll", seq, each->failure.place));
    return true;
}

static int latest_first(const void *a, const void *b) {
    return kv_moment_compare(&((const kv_standing *)b)->failure.at,
                             &((const kv_standing *)a)->failure.at);
}

kv_standings kv_standings_load(kv_db *db, int64_t seq, const kv_observation *last) {
    int most =
        (int)kv_db_integer(db, "SELECT count(*) FROM standings WHERE case_seq = ?", "l", seq);
    kv_standings all = {kv_allocate(most + 1, sizeof *all.items), 0};
    sqlite3_stmt *rows = kv_db_query(
        db,
        "SELECT " KV_OBSERVATION_COLUMNS ", status, in_one_run, in_one_build, across_builds,"
        " one_off, streak FROM standings CROSS JOIN observations o USING (case_seq)"
        " WHERE case_seq = ? AND (failed, ran_ms, job_id) = (1, failed_ms, failed_id)",
        "l", seq);
    for (kv_standing *each = all.items; next_standing(db, seq, rows, each); each++, all.count++)
        each->is_current =
            last->at.ran_ms - each->failure.at.ran_ms <= KV_CURRENT_DAYS * (int64_t)KV_DAY_MS;
    qsort(all.items, all.count, sizeof *all.items, latest_first);
    clear_failures(db, seq, &all);
    return all;
}

bool kv_any_stands(const kv_standings *standings) {
    for (int i = 0; i < standings->count; i++)
        if (standings->items[i].stands)
            return true;
    return false;
}

void kv_standings_save_statuses(kv_db *db, int64_t seq, const kv_standings *standings) {
    for (const kv_standing *each = standings->items; each < standings->items + standings->count;
         each++)
        if (each->status != each->stored_status)
            kv_db_run(db, "UPDATE standings SET status = ? WHERE (case_seq, place) = (?, ?)", "ill",
                      (int)each->status, seq, each->failure.place);
}
