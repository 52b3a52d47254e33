/* SQL functions that put stored values in the API's terms: time_text(ms), verdict_name(outcome),
 * status_name(status), and verdicts(recent), a JSON array. */
#pragma once

#include "daemon/store/db.h"

void kv_db_add_functions(kv_db *db);
