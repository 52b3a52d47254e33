#include "daemon/store/lists/run_contents.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

enum { STRETCH = 512 };

static void note_run(kv_run_contents *self, int64_t run) {
    if (run > 0 && run <= self->last_run)
        setbit(self->found, run);
}

kv_run_contents kv_run_contents_of(kv_db *db, const kv_filter *filter) {
    kv_run_contents self = {
        .db = db,
        .jobs = {.op = filter->op, .dtype = filter->dtype, .case_hash = filter->case_hash},
        .last_run = kv_db_integer(db, "SELECT max(seq) FROM runs", "")};
    self.sieve = kv_filter_sieve(db, &self.jobs);
    self.sieve.shown = KV_BY_JOB;
    self.at_once = kv_filter_reads_case(db, &self.jobs, &self.sieve);
    self.job_count = kv_filter_count(db, &self.jobs, (int64_t[KV_ROW_END]){0});
    self.found = kv_allocate(self.last_run / NBBY + 1, 1);
    self.searched = kv_allocate(self.last_run / STRETCH / NBBY + 1, 1);
    sqlite3_str *sql = kv_select_unfinished(&self.jobs, "DISTINCT x.run");
    sqlite3_str_appendall(sql, " AND x.run NOT NULL");
    sqlite3_stmt *unfinished = kv_db_query_built(db, sql);
    while (kv_db_next(db, unfinished))
        note_run(&self, sqlite3_column_int64(unfinished, 0));
    sqlite3_finalize(unfinished);
    return self;
}

void kv_run_contents_free(kv_run_contents *contents) {
    kv_sieve_free(&contents->sieve);
    free(contents->found);
    free(contents->searched);
}

static void note_runs(void *context, const kv_batch *batch) {
    kv_column runs = kv_block_column(batch->block, KV_AT_RUN);
    for (int i = 0; i < batch->count; i++)
        note_run(context, kv_column_at(runs, batch->indexes[i]));
}

static void search(kv_run_contents *self, int64_t first_stretch, int64_t last_stretch) {
    kv_sieve sieve = self->sieve;
    kv_range runs = {MAX(1, first_stretch * STRETCH), (last_stretch + 1) * STRETCH - 1};
    kv_sieve_narrow(&sieve, KV_AT_RUN, runs, KV_BY_JOB);
    kv_filter_search(self->db, &self->jobs, &sieve, false, note_runs, self);
    for (int64_t stretch = first_stretch; stretch <= last_stretch; stretch++)
        setbit(self->searched, stretch);
}

static bool part_has(kv_run_contents *self, int64_t part) {
    int64_t stretch = part / STRETCH;
    if (isclr(self->searched, stretch))
        search(self, self->at_once ? 0 : stretch,
               self->at_once ? self->last_run / STRETCH : stretch);
    return isset(self->found, part);
}

bool kv_run_contents_has(kv_run_contents *contents, int64_t run) {
    kv_db *db = contents->db;
    if (part_has(contents, run))
        return true;
    sqlite3_stmt *shards = kv_db_query(
        db, "SELECT seq FROM runs WHERE merged_id = (SELECT id FROM runs WHERE seq = ?)", "l", run);
    while (kv_db_next(db, shards)) {
        int64_t shard = sqlite3_column_int64(shards, 0);
        if (part_has(contents, shard) &&
            kv_db_integer(db, "SELECT state != 'superseded' FROM runs WHERE seq = ?", "l", shard))
            return true;
    }
    return false;
}

sqlite3_str *kv_run_contents_select(kv_run_contents *contents) {
    search(contents, 0, contents->last_run / STRETCH);
    sqlite3_str *sql =
        kv_sql("SELECT coalesce((SELECT seq FROM runs WHERE id = part.merged_id), seq)"
               " FROM runs part WHERE seq IN (0");
    for (int64_t run = 1; run <= contents->last_run; run++)
        if (isset(contents->found, run))
            sqlite3_str_appendf(sql, ",%lld", (long long)run);
    sqlite3_str_appendall(sql, ")");
    return sql;
}
