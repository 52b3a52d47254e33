/* SQL functions that put stored values in the API's terms: time_text(ms), verdict_name(outcome),
 * status_name(status), and verdicts(recent), a JSON array. Two give the store's own codes:
 * case_number(case_hash) and last_outcome(recent). Migrations also use build_number(backend_hash),
 * seed_number(text) and little_endian(blob). */
#pragma once

#include "daemon/store/sql/db.h"

void kv_db_add_functions(kv_db *db);
