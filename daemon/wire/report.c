#include "daemon/wire/report.h"

#include "daemon/wire/field.h"

enum { VERDICT, MESSAGE, DIAGNOSIS, PASSED, DEVICE, KERNEL_NS, DEVICE_NS, TIMES, BASELINE, END };

static bool read_ns(const kv_field *field, int64_t least, uint64_t *ns) {
    int64_t given = 0;
    bool read = kv_read_integer(field, least, KV_MAX_EXACT_INTEGER, &given);
    *ns = given ? (uint64_t)given : *ns;
    return read;
}

static bool read_series(const kv_field *list, int count, uint64_t *ns) {
    if (!json_is_array(list->json) || json_array_size(list->json) != (size_t)count)
        return kv_field_must_be(list, "a list with a time for each of the kernel's timed calls");
    for (int i = 0; i < count; i++) {
        kv_field item = kv_field_item(list, (size_t)i);
        if (!read_ns(&item, 1, &ns[i]))
            return false;
        if (!ns[i])
            return kv_field_must_be(&item, "a number of nanoseconds");
    }
    return true;
}

/* `count` is how many there must be, or 0. */
static bool read_times(const kv_field *field, int count, kv_times *times) {
    static const char *const names[] = {"kernel_ns", "device_ns"};
    kv_field at[2];
    if (!field->json)
        return true;
    if (!kv_read_members(field, names, 2, at))
        return false;
    size_t size = json_array_size(at[0].json);
    if (size < KV_FEWEST_ROUNDS || size > KV_MOST_ROUNDS)
        return kv_field_fail(&at[0], "must list from %d to %d times", KV_FEWEST_ROUNDS,
                             KV_MOST_ROUNDS);
    times->count = count ? count : (int)size;
    return read_series(&at[0], times->count, times->kernel_ns) &&
           (!at[1].json || read_series(&at[1], times->count, times->device_ns));
}

static bool read_finding(const kv_field *at, kv_report *report) {
    const unsigned own = 1U << KV_CHECK_INPUTS_INTACT | 1U << KV_CHECK_REPEATABLE;
    int verdict = KV_NO_VERDICT, finding = KV_NO_FINDING;
    const char *message = "";
    if (!kv_read_choice(&at[VERDICT], "verdict", kv_verdict_names, KV_VERDICT_END, &verdict) ||
        !kv_read_choice(&at[DIAGNOSIS], "diagnosis", kv_finding_names, KV_FINDING_END, &finding) ||
        !kv_read_choices(&at[PASSED], "check", kv_check_names, 0, KV_CHECK_END, &report->passed) ||
        !kv_read_text(&at[MESSAGE], SIZE_MAX, &message))
        return false;
    if (verdict == KV_PASS)
        return kv_field_fail(&at[VERDICT], "can't be pass: upload the output to have it judged");
    if (report->passed & ~own)
        return kv_field_fail(&at[PASSED], "can name only inputs_intact and repeatable: the daemon "
                                          "makes the other checks");
    report->verdict = verdict;
    report->finding = finding;
    *report->message = '\0';
    kv_text_append(report->message, sizeof report->message, "%s", message);
    return true;
}

bool kv_report_read(const json_t *json, kv_report *report, kv_error *error) {
    static const char *const names[END] = {"verdict",   "message", "diagnosis",
                                           "passed",    "device",  "kernel_ns",
                                           "device_ns", "times",   "baseline_times"};
    kv_field body = {.json = json, .error = error}, at[END];
    const char *device = "";
    if (!kv_read_members(&body, names, END, at) || !read_finding(at, report) ||
        !kv_read_text(&at[DEVICE], SIZE_MAX, &device))
        return false;
    if (!*report->device)
        kv_text_append(report->device, sizeof report->device, "%s", device);
    return read_ns(&at[KERNEL_NS], 0, &report->kernel_ns) &&
           read_ns(&at[DEVICE_NS], 0, &report->device_ns) &&
           read_times(&at[TIMES], 0, &report->times) &&
           read_times(&at[BASELINE], report->times.count, &report->baseline_times);
}
