/* The numbers that stand in the database for states, verdicts and cases. */
#pragma once

#include "daemon/store/records.h"

/* The `outcome` column, which joins a job's state and its verdict. SQL has these as numbers. */
enum {
    KV_ROW_QUEUED,
    KV_ROW_RUNNING,
    KV_ROW_AWAITING_UPLOAD,
    KV_ROW_CANCELLED, /* the first that is final */
    KV_ROW_PASS,      /* the verdicts, in kv_verdict's order */
    KV_ROW_FAIL,
    KV_ROW_SKIP,
    KV_ROW_ERROR,
    KV_ROW_END
};
int kv_row_outcome(const char *state, kv_verdict verdict);
const char *kv_row_state(int outcome);
kv_verdict kv_row_verdict(int outcome);

/* Sets of outcomes. */
enum { KV_FINAL_ROWS = (1 << KV_ROW_END) - (1 << KV_ROW_CANCELLED) };
enum { KV_JUDGED_ROWS = (1 << KV_ROW_END) - (1 << KV_ROW_PASS) };

/* A positive hash of 63 bits, as an import may name its cases by any text. */
int64_t kv_case_number(const char *case_hash);

/* A hash of a backend_hash, or 0 for none. */
uint32_t kv_code_number(const char *hash_or_null);
