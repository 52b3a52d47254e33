/* An external client's report: {"verdict","message","device","kernel_ns","device_ns"}. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/wire/json.h"

/* The judge's kv_report, with text that lives as long as the JSON and is never NULL. */
typedef struct {
    kv_verdict verdict; /* skip, fail or error; none beside an output */
    const char *message, *device;
    uint64_t kernel_ns, device_ns;
} kv_posted_report;

bool kv_report_read(const json_t *json, kv_posted_report *report, kv_error *error);
