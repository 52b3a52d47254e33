/* Which failures the waivers cover, and which cases are retired. Cases keep until when they are
 * waived, so that a waiver expires without a write. */
#pragma once

#include "daemon/store/sql/db.h"

/* A condition: the ruling `r` is a waiver for a failure of the case `c`, in the series `s`, with
 * the labels of `x`. It may have expired. */
#define KV_WAIVES                                                                                  \
    "r.kind = 0 AND NOT r.withdrawn AND coalesce(r.case_hash = c.case_hash, 1)"                    \
    " AND coalesce(r.op = s.op, 1) AND coalesce(r.dtype = s.dtype, 1)"                             \
    " AND coalesce(r.backend = s.backend, 1) AND coalesce(r.target = s.target, 1)"                 \
    " AND coalesce(r.host = s.host, 1) AND (r.labels IS NULL OR NOT EXISTS ("                      \
    "SELECT 1 FROM json_each(r.labels) wanted WHERE NOT EXISTS (SELECT 1 FROM label_members m"     \
    " WHERE m.labels = x.labels AND m.key = wanted.key AND m.value = wanted.value)))"

/* Finds the waiver for one standing. */
void kv_cover_standing(kv_db *db, int64_t seq, int64_t place);

/* Sums up a case's standings: which of them speaks for it, and until when all are waived. */
void kv_cover_case(kv_db *db, int64_t seq);

/* Does both for what a waiver covers, or did before it changed. */
void kv_cover_by_waiver(kv_db *db, int64_t ruling_seq);

/* Whether a retirement of the case came after this time. */
bool kv_case_is_retired(kv_db *db, int64_t seq, int64_t last_ran_ms);
