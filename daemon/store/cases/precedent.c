#include "daemon/store/cases/precedent.h"

#include "daemon/store/cases/onset.h"

typedef struct {
    kv_db *db;
    const char *run_id;
    int64_t seq;
    kv_observation now;
} question;

/* A cancelled run, a lone job or another suite's run doesn't make a failure an old one. */
#define IN_EARLIER_RUNS(condition)                                                                 \
    "SELECT " KV_OBSERVATION_COLUMNS " FROM observations o WHERE case_seq = ?1 AND " condition     \
    " AND (ran_ms, job_id) < (?3, ?4) AND EXISTS (SELECT 1 FROM runs r, runs this"                 \
    "  WHERE r.seq = o.run AND this.id = ?5 AND r.name = this.name AND r.state = 'done'"           \
    "  AND coalesce(r.merged_id, r.id) != coalesce(this.merged_id, this.id))"                      \
    " ORDER BY 1 DESC, 2 DESC"

static kv_observation last_where(const question *self, const char *sql, int64_t value) {
    return kv_observation_first(self->db, kv_db_query(self->db, sql, "llltt", self->seq, value,
                                                      self->now.at.ran_ms, self->now.at.job_id,
                                                      self->run_id));
}

/* Of a host's jobs on the case in one run, the worst speaks. */
static kv_observation worst_beside(const question *self, kv_observation last) {
    if (!kv_exists(&last))
        return last;
    return kv_observation_first(
        self->db, kv_db_query(self->db,
                              "SELECT " KV_OBSERVATION_COLUMNS " FROM observations o"
                              " CROSS JOIN jobs j ON j.id = job_id"
                              " WHERE (case_seq, place, o.run) = (?1, ?2, ?3) AND ran_ms BETWEEN"
                              " min(?4, (SELECT created_ms FROM runs WHERE seq = ?3)) AND ?4"
                              " ORDER BY failed DESC, o.excused, limit_used DESC, job_id DESC",
                              "llll", self->seq, last.place, last.run, last.at.ran_ms));
}

static kv_observation last_on_host(const question *self) {
    return worst_beside(self, last_where(self, IN_EARLIER_RUNS("place = ?2"), self->now.place));
}

static kv_observation last_anywhere(const question *self) {
    static const char sql[] = IN_EARLIER_RUNS("failed = ?2");
    kv_observation pass = last_where(self, sql, false), failure = last_where(self, sql, true);
    return worst_beside(self, kv_ran_before(&pass, &failure) ? failure : pass);
}

/* Others passed on its build, or the asking host did while that one was already failing. */
static bool is_hosts_own(const question *self, const kv_observation *failure,
                         const kv_observation *own) {
    if (kv_passed_elsewhere(self->db, self->seq, failure, &self->now.at))
        return true;
    kv_onset onset = kv_onset_of(self->db, self->seq, failure);
    return kv_exists(own) && !own->failed && kv_ran_before(&onset.first_bad, own);
}

/* A sharded run's case lands on any host, so there the last night's verdict is the one to go by
 * unless it is known to be its host's own. */
static bool supersedes(const question *self, const kv_observation *other, const kv_observation *own,
                       bool is_sharded) {
    if (other->failed == own->failed)
        return is_sharded && !own->failed;
    if (own->failed)
        return (is_sharded && !own->build) ||
               kv_was_fixed_between(self->db, self->seq, own, other, &self->now);
    if (is_hosts_own(self, other, own))
        return false;
    return is_sharded ? !kv_is_later_build(own, other)
                      : kv_is_later_build(other, own) && kv_is_later_build(&self->now, other);
}

static int64_t job_seq_of(kv_db *db, const kv_observation *observation) {
    return kv_db_integer(db, "SELECT seq FROM jobs WHERE id = ?", "t", observation->at.job_id);
}

/* A board's first failure is no change in the kernel if the build is the same, and is no old
 * failure if the other board's was its own. */
static kv_precedent from_another_host(const question *self, const kv_observation *other,
                                      const kv_observation *own, bool is_sharded) {
    bool is_own_fault = other->failed && is_hosts_own(self, other, own);
    if (self->now.failed &&
        (other->failed ? is_own_fault : !is_sharded && kv_is_same_build(other, &self->now)))
        return (kv_precedent){0};
    return (kv_precedent){job_seq_of(self->db, other),
                          other->failed && (is_own_fault || !kv_is_later_build(&self->now, other))};
}

bool kv_precedent_of(kv_db *db, const char *run_id, int64_t job_seq, kv_precedent *found) {
    question self = {.db = db, .run_id = run_id};
    self.seq = kv_observation_of_job(db, job_seq, &self.now);
    if (!self.seq)
        return false;
    bool is_sharded =
        kv_db_integer(db, "SELECT shard_count > 1 FROM runs WHERE id = ?", "t", run_id);
    kv_observation own = last_on_host(&self), other = last_anywhere(&self);
    if (kv_exists(&other) && other.place != self.now.place &&
        (!kv_exists(&own) || supersedes(&self, &other, &own, is_sharded)))
        *found = from_another_host(&self, &other, &own, is_sharded);
    else
        *found = (kv_precedent){job_seq_of(db, &own), false};
    return true;
}
