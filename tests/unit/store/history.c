#include "tests/unit/store/history.h"

#include "daemon/store/ledger/orders.h"

#include <stdlib.h>
#include <string.h>

enum { LEAF_ENTRIES = 64, DAYS = 8, EXPIRED_MS = 2 * DAY_MS + DAY_MS / 2, FILLERS = 60 };

invented_job jobs[JOBS];
invented_run runs[RUNS];

static const char *const names[] = {"a", "b'", "c\"", "d%"};

int below(int end) {
    static unsigned state = 1;
    return rand_r(&state) % end;
}

/* Later names are rarer. */
static const char *skewed_name(void) {
    return names[below(300) == 0 ? 3 : below(10) == 0 ? 2 : below(2)];
}

static int64_t time_of(int job) {
    return DAY_MS + job * (int64_t)(DAYS * DAY_MS / JOBS);
}

/* Of each four, the first is no run, the second a plain one, and the others two shards of one: or,
 * now and then, two attempts at its first shard. */
static void invent_run(int n) {
    invented_run *run = &runs[n];
    snprintf(run->id, sizeof run->id, "r%d", n);
    snprintf(run->key, sizeof run->key, "%d", n / 4);
    snprintf(run->document, sizeof run->document, "{\"n\":%d,\"counts\":{\"pass\":1}}", n);
    run->record = a_run(n % 4 ? run->id : NULL);
    run->record.document = run->document;
    run->record.created_ms = time_of(n * JOBS_PER_RUN);
    run->record.host = skewed_name();
    run->record.target = n % 4 == 3 ? run[-1].record.target : skewed_name();
    run->label = (kv_label){"x", skewed_name()};
    run->record.labels = &run->label;
    run->record.label_count = 1;
    run->record.run_key = n % 4 >= 2 ? run->key : NULL;
    run->record.shard_count = 2;
    run->record.shard_index = n % 4 == 3 && n % 20 != 3;
    run->replaced = n % 20 == 2;
}

/* x is random, y changes with time, t follows the target, and u has many values. w turns up late,
 * and z after more keys than rollups can tell apart. */
static void invent_labels(int n) {
    static char fillers[FILLERS][16];
    kv_job_record *job = &jobs[n].record;
    kv_label *label = jobs[n].labels;
    job->labels = label;
    if (n == JOBS * 9 / 10)
        for (int i = 0; i < FILLERS; i++) {
            snprintf(fillers[i], sizeof *fillers, "f%d", i);
            *label++ = (kv_label){fillers[i], "f"};
        }
    if (below(3))
        *label++ = (kv_label){"x", skewed_name()};
    if (below(20))
        *label++ = (kv_label){"y", names[n * 4 / JOBS]};
    *label++ = (kv_label){"t", job->target};
    if (n / 4096 % 2 && !below(3))
        *label++ = (kv_label){"u", jobs[n - n % 4].id};
    if (n > JOBS / 2 && below(2))
        *label++ = (kv_label){n > JOBS * 9 / 10 ? "z" : "w", skewed_name()};
    job->label_count = (int)(label - job->labels);
}

static void invent_job(int n) {
    const invented_run *run = &runs[n / JOBS_PER_RUN];
    invented_job *self = &jobs[n];
    kv_job_record *job = &self->record;
    *job = a_job(n);
    job->id = strncpy(self->id, job->id, sizeof self->id - 1);
    job->document = strncpy(self->document, job->document, sizeof self->document - 1);
    job->created_ms = time_of(n > JOBS / 2 && !below(1500) ? below(JOBS) : n);
    job->created_ms -= n / 4096 == 3 ? below(DAY_MS) : 0;
    job->state = kv_state_names[below(10) || run->replaced ? KV_DONE : below(KV_DONE)];
    job->verdict =
        job->state != kv_state_names[KV_DONE] ? KV_NO_VERDICT : KV_PASS + below(4) * below(2);
    job->op = n < JOBS / 2 && !below(5) ? names[3] : names[below(3)];
    job->dtype = skewed_name();
    job->backend = n < JOBS / 3 ? names[below(2)] : names[0];
    job->host = n < JOBS / 4 ? names[3] : skewed_name();
    job->target = skewed_name();
    snprintf(self->case_hash, sizeof self->case_hash, "%d", n / 2 % 5000);
    job->case_hash = n % 4096 < 1500 ? self->case_hash : skewed_name();
    job->case_hash = n % 100 == 1 ? "one of some hundreds" : job->case_hash;
    job->run_id = run->record.id;
    self->withdrawn = run->replaced;
    invent_labels(n);
}

/* One job in fifty is queued until 2,000 more have come. */
static bool put_all(kv_db *db, void *context, kv_error *error) {
    (void)context;
    db->leaf_entries = LEAF_ENTRIES;
    for (int n = 0; n < JOBS; n++) {
        const invented_run *run = &runs[n / JOBS_PER_RUN];
        kv_job_record job = jobs[n].record;
        job.state = n % 50 == 0 && n + 2000 < JOBS && !run->replaced ? "queued" : job.state;
        kv_db_put_job(db, &job, error);
        if (n % 50 == 0 && n >= 2000 && !jobs[n - 2000].withdrawn)
            kv_db_put_job(db, &jobs[n - 2000].record, error);
        if (run->record.id && (n + 1) % JOBS_PER_RUN == 0)
            kv_db_put_run(db, &run->record, error);
    }
    complete_views(db);
    for (kv_expiry expiry = {EXPIRED_MS, true}; expiry.more;)
        kv_db_expire(db, &expiry, error);
    return kv_db_ok(db, error);
}

static bool note_stored(kv_db *db, void *context, kv_error *error) {
    (void)context;
    for (int n = 0; n < JOBS; n++)
        jobs[n].stored = kv_db_integer(db, "SELECT 1 FROM jobs WHERE id = ?", "t", jobs[n].id);
    for (int n = 0; n < RUNS; n++)
        runs[n].stored = kv_db_integer(db, "SELECT 1 FROM runs WHERE id = ?", "t", runs[n].id);
    cr_assert(kv_db_integer(db, "SELECT count(*) FROM rollups WHERE node % 8 = 4", ""));
    cr_assert_eq(kv_db_integer(db, "SELECT count(DISTINCT field) FROM orders", ""), KV_ORDERS);
    cr_assert(kv_db_integer(db, "SELECT count(*) FROM label_strips", ""));
    return kv_db_ok(db, error);
}

void start_history(void) {
    start_store();
    for (int n = 0; n < RUNS; n++)
        invent_run(n);
    for (int n = 0; n < JOBS; n++)
        invent_job(n);
    must_write(put_all, NULL);
    must_read(note_stored, NULL);
}

static const char *maybe_name(int one_in) {
    return below(one_in) ? NULL : below(20) ? names[below(4)] : "absent";
}

static int64_t maybe_time(void) {
    int64_t time = jobs[below(JOBS)].record.created_ms;
    return below(4) ? 0 : below(2) ? time : time - time % DAY_MS;
}

kv_filter invent_filter(void) {
    static const char *const keys[] = {"x", "y", "t", "w", "z", "absent"};
    kv_filter filter = {0};
    filter.op = maybe_name(3);
    filter.dtype = maybe_name(5);
    filter.backend = below(6) ? NULL : names[below(2)];
    filter.host = maybe_name(5);
    filter.target = maybe_name(6);
    filter.case_hash = below(8) ? NULL : jobs[below(4) ? below(JOBS) : 1].record.case_hash;
    filter.states = below(5) ? 0 : below(32);
    filter.verdicts = below(4) ? 0 : below(16) << KV_PASS;
    filter.from_ms = maybe_time();
    filter.before_ms = maybe_time();
    for (int i = 0; i < 6; i++)
        if (!below(5 + 2 * i * i))
            filter.labels[filter.label_count++] = (kv_label){keys[i], names[below(4)]};
    if (!below(12))
        filter.run_id = runs[below(RUNS)].id;
    return filter;
}

bool is(const char *wanted_or_null, const char *value) {
    return !wanted_or_null || (value && strcmp(wanted_or_null, value) == 0);
}

bool admits(unsigned set, int member) {
    return !set || set >> member & 1;
}

const char *label_of(const kv_label *labels, int count, const char *key) {
    for (int i = 0; i < count; i++)
        if (is(key, labels[i].key))
            return labels[i].value;
    return NULL;
}

bool has_labels_and_time(const kv_filter *filter, const kv_label *labels, int count,
                         int64_t created_ms) {
    for (int i = 0; i < filter->label_count; i++)
        if (!is(filter->labels[i].value, label_of(labels, count, filter->labels[i].key)))
            return false;
    return created_ms >= filter->from_ms && (!filter->before_ms || created_ms < filter->before_ms);
}

bool job_matches(const kv_filter *filter, const kv_job_record *job) {
    int state = 0;
    while (kv_state_names[state] != job->state)
        state++;
    return admits(filter->states, state) && admits(filter->verdicts, job->verdict) &&
           is(filter->op, job->op) && is(filter->dtype, job->dtype) &&
           is(filter->backend, job->backend) && is(filter->host, job->host) &&
           is(filter->target, job->target) && is(filter->case_hash, job->case_hash) &&
           is(filter->run_id, job->run_id) &&
           has_labels_and_time(filter, job->labels, job->label_count, job->created_ms);
}
