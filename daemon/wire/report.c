#include "daemon/wire/report.h"

#include "daemon/wire/field.h"

enum { VERDICT, MESSAGE, DEVICE, KERNEL_NS, DEVICE_NS, FIELD_END };

bool kv_report_read(const json_t *json, kv_posted_report *report, kv_error *error) {
    static const char *const names[FIELD_END] = {"verdict", "message", "device", "kernel_ns",
                                                 "device_ns"};
    kv_field body = {.json = json, .error = error}, at[FIELD_END];
    int verdict = KV_NO_VERDICT;
    int64_t kernel_ns = 0, device_ns = 0;
    *report = (kv_posted_report){.message = "", .device = ""};
    if (!kv_read_members(&body, names, FIELD_END, at) ||
        !kv_read_choice(&at[VERDICT], "verdict", kv_verdict_names, KV_VERDICT_END, &verdict) ||
        !kv_read_text(&at[MESSAGE], SIZE_MAX, &report->message) ||
        !kv_read_text(&at[DEVICE], SIZE_MAX, &report->device) ||
        !kv_read_integer(&at[KERNEL_NS], 0, KV_MAX_EXACT_INTEGER, &kernel_ns) ||
        !kv_read_integer(&at[DEVICE_NS], 0, KV_MAX_EXACT_INTEGER, &device_ns))
        return false;
    if (verdict == KV_PASS)
        return kv_field_fail(&at[VERDICT], "can't be pass: upload the output to have it judged");
    report->verdict = verdict;
    report->kernel_ns = (uint64_t)kernel_ns;
    report->device_ns = (uint64_t)device_ns;
    return true;
}
