/* The builds of each backend, in the order in which they first ran. */
#include "daemon/store/cases.h"

#include "daemon/store/cases/observations.h"

#include <string.h>

/* The label comes first, as boards that compile one commit for themselves may each get another
 * hash, and an external kernel has none. */
static const char *name_of_build(const kv_job_record *job) {
    for (const kv_label *label = job->labels; label < job->labels + job->label_count; label++)
        if (strcmp(label->key, "commit") == 0 && *label->value)
            return label->value;
    return job->backend_hash && *job->backend_hash ? job->backend_hash : NULL;
}

/* A result that arrives late may put its build before another. That matters only to the cases that
 * have failed since, and that more than one host has run. */
static void move_back(kv_db *db, const char *backend, int64_t build, int64_t from_ms,
                      int64_t to_ms) {
    kv_db_run(db, "UPDATE builds SET first_ms = ? WHERE id = ?", "ll", to_ms, build);
    if (!kv_db_integer(
            db, "SELECT 1 FROM builds WHERE backend = ? AND first_ms BETWEEN ? AND ? AND id != ?",
            "tlll", backend, to_ms, from_ms, build))
        return;
    kv_cases_work_out(
        db, kv_db_query(db,
                        "SELECT DISTINCT case_seq FROM standings t WHERE streak AND failed_ms >= ?"
                        " AND (SELECT backend FROM places WHERE id = t.place) = ?"
                        " AND (SELECT min(place) FROM observations WHERE case_seq = t.case_seq)"
                        "  < (SELECT max(place) FROM observations WHERE case_seq = t.case_seq)",
                        "lt", to_ms, backend));
}

int64_t kv_build_observe(kv_db *db, const kv_job_record *job, int64_t created_ms) {
    const char *name = name_of_build(job);
    if (!name)
        return 0;
    int64_t ran_ms = kv_ran_ms(created_ms);
    sqlite3_stmt *row =
        kv_db_query(db, "SELECT id, first_ms FROM builds WHERE (backend, name) = (?, ?)", "tt",
                    job->backend, name);
    if (!kv_db_next(db, row)) {
        kv_db_run(db, "INSERT INTO builds VALUES (NULL, ?, ?, ?)", "ttl", job->backend, name,
                  ran_ms);
        return sqlite3_last_insert_rowid(db->connection);
    }
    int64_t build = sqlite3_column_int64(row, 0), first_ms = sqlite3_column_int64(row, 1);
    sqlite3_reset(row);
    if (ran_ms < first_ms)
        move_back(db, job->backend, build, first_ms, ran_ms);
    return build;
}
