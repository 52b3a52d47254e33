#include "daemon/store/functions.h"

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/store/codes.h"

#include <stdlib.h>
#include <sys/param.h>

static void time_text(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    kv_time_text time = kv_time_format(sqlite3_value_int64(values[0]));
    sqlite3_result_text(call, time.text, -1, SQLITE_TRANSIENT);
}

static void verdict_name(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    int outcome = sqlite3_value_int(values[0]);
    if (outcome >= KV_ROW_PASS && outcome < KV_ROW_END)
        sqlite3_result_text(call, kv_verdict_names[kv_row_verdict(outcome)], -1, SQLITE_STATIC);
}

static void status_name(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    unsigned status = sqlite3_value_int(values[0]);
    if (status < KV_STATUS_END)
        sqlite3_result_text(call, kv_case_status_names[status], -1, SQLITE_STATIC);
}

static void clock_name(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    unsigned clock = sqlite3_value_int(values[0]);
    if (clock < KV_CLOCK_END)
        sqlite3_result_text(call, kv_clock_names[clock], -1, SQLITE_STATIC);
}

static const char *text_in(sqlite3_context *call, sqlite3_value *value) {
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text && sqlite3_value_type(value) != SQLITE_NULL)
        sqlite3_result_error_nomem(call);
    return text;
}

static void case_number(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    const char *case_hash = text_in(call, values[0]);
    if (case_hash)
        sqlite3_result_int64(call, kv_case_number(case_hash));
}

static void code_number(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    const char *backend_hash = text_in(call, values[0]);
    if (backend_hash)
        sqlite3_result_int64(call, kv_code_number(backend_hash));
}

static void seed_number(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    const char *seed = text_in(call, values[0]);
    if (seed)
        sqlite3_result_int64(call, (int64_t)strtoull(seed, NULL, 10));
}

static void little_endian(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    const unsigned char *bytes = sqlite3_value_blob(values[0]);
    uint64_t number = 0;
    for (int i = bytes ? sqlite3_value_bytes(values[0]) : 0; i > 0; i--)
        number = number << 8 | bytes[i - 1];
    sqlite3_result_int64(call, (int64_t)number);
}

/* These two take a case's `recent`. */
static void last_outcome(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    const unsigned char *failed = sqlite3_value_blob(values[0]);
    if (failed)
        sqlite3_result_int(call,
                           failed[sqlite3_value_bytes(values[0]) - 1] ? KV_ROW_FAIL : KV_ROW_PASS);
}

static void verdicts(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    const unsigned char *failed = sqlite3_value_blob(values[0]);
    char text[8 * KV_RECENT] = "[";
    for (int i = 0; failed && i < MIN(sqlite3_value_bytes(values[0]), KV_RECENT); i++)
        kv_text_append(text, sizeof text, "%s\"%s\"", i ? "," : "",
                       kv_verdict_names[failed[i] ? KV_FAIL : KV_PASS]);
    kv_text_append(text, sizeof text, "]");
    sqlite3_result_text(call, text, -1, SQLITE_TRANSIENT);
}

static void add(kv_db *db, const char *name,
                void (*body)(sqlite3_context *, int, sqlite3_value **)) {
    kv_db_check(db,
                sqlite3_create_function(db->connection, name, 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                        NULL, body, NULL, NULL));
}

void kv_db_add_functions(kv_db *db) {
    add(db, "time_text", time_text);
    add(db, "verdict_name", verdict_name);
    add(db, "status_name", status_name);
    add(db, "clock_name", clock_name);
    add(db, "case_number", case_number);
    add(db, "code_number", code_number);
    add(db, "seed_number", seed_number);
    add(db, "little_endian", little_endian);
    add(db, "last_outcome", last_outcome);
    add(db, "verdicts", verdicts);
}
