/* Reading a case's passes and failures. Those failures that a retirement of their host covers are
 * left out, but its passes still tell which builds were good. */
#pragma once

#include "daemon/store/records.h"
#include "daemon/store/sql/db.h"

extern const kv_moment kv_earliest, kv_latest;
int kv_moment_compare(const kv_moment *a, const kv_moment *b);

/* A job's ran_ms. A clock that is far ahead mustn't make one result the latest for good. */
int64_t kv_ran_ms(int64_t created_ms);

/* A row of `observations`. Where there is none, it is at kv_earliest and otherwise zero. */
typedef struct {
    kv_moment at;
    bool failed, excused;
    int64_t created_ms, seed, code, series, place, labels, run;
    int64_t build, build_ms; /* and when that first ran */
} kv_observation;

static inline bool kv_exists(const kv_observation *observation) {
    return observation->at.ran_ms != INT64_MIN;
}

static inline bool kv_ran_before(const kv_observation *a, const kv_observation *b) {
    return kv_moment_compare(&a->at, &b->at) < 0;
}

/* Both are false where a build is unknown. */
static inline bool kv_is_later_build(const kv_observation *a, const kv_observation *b) {
    return a->build && b->build && a->build_ms > b->build_ms;
}
static inline bool kv_is_same_build(const kv_observation *a, const kv_observation *b) {
    return a->build && a->build == b->build;
}

/* The columns that kv_observation_next reads, of the table `o`. */
#define KV_OBSERVATION_COLUMNS                                                                     \
    "o.ran_ms, o.job_id, o.failed, o.excused, o.created_ms, o.seed, o.code, o.series, o.place,"    \
    " o.labels, o.run, o.build, (SELECT first_ms FROM builds WHERE id = o.build)"
enum { KV_OBSERVATION_COLUMN_COUNT = 13 };

bool kv_observation_next(kv_db *db, sqlite3_stmt *rows, kv_observation *each);
kv_observation kv_observation_first(kv_db *db, sqlite3_stmt *rows);

/* Gives the seq of the job's case, or 0 if the job isn't among its observations. */
int64_t kv_observation_of_job(kv_db *db, int64_t job_seq, kv_observation *found);

/* A case's observations: on every host, or with a `place` on one. */
typedef struct {
    kv_db *db;
    int64_t seq, place;
} kv_track;

/* The passes or the failures on either side of a moment, nearest first. */
sqlite3_stmt *kv_track_back(kv_track track, bool failed, const kv_moment *from);
sqlite3_stmt *kv_track_on(kv_track track, bool failed, const kv_moment *from);

/* The first of those. */
kv_observation kv_track_before(kv_track track, bool failed, const kv_moment *from);
kv_observation kv_track_after(kv_track track, bool failed, const kv_moment *from);

/* A stretch of observations with one verdict. */
typedef struct {
    kv_observation first;
    kv_observation before; /* the last with the other verdict */
} kv_streak;
kv_streak kv_streak_up_to(kv_track track, const kv_observation *end);

/* Whether another host passed on the failure's build, before a moment. */
bool kv_passed_elsewhere(kv_db *db, int64_t seq, const kv_observation *failure,
                         const kv_moment *before);

/* Oldest first. */
typedef struct {
    int count;
    kv_observation items[KV_RECENT];
} kv_recent;

/* Up to and including `end`. */
void kv_track_recent(kv_track track, const kv_moment *end, kv_recent *recent);

/* For a case that has nothing but the failures of retired hosts. */
void kv_recent_retired(kv_db *db, int64_t seq, kv_recent *recent);
