/* An external client's report, as schema/report.json describes it. */
#pragma once

#include "daemon/model/report.h"
#include "daemon/wire/json.h"

/* Over an earlier report, or zeros: what this one omits stays, and so does the first device. */
bool kv_report_read(const json_t *json, kv_report *report, kv_error *error);
