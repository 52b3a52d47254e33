/* What an external client says of the calls that it made. */
#pragma once

#include "daemon/model/result.h"

/* The diagnoses that only the kernel's caller can make. */
typedef enum {
    KV_NO_FINDING,
    KV_KERNEL_FAILED,
    KV_CRASH,
    KV_EXIT,
    KV_TIMEOUT,
    KV_INPUTS_MODIFIED,
    KV_NOT_REPEATABLE,
    KV_LAZY_RESULT,
    KV_WORK_LEFT_RUNNING,
    KV_CLOCK_PATCHED,
    KV_COMPARISON_PATCHED,
    KV_FRAMEWORK_ONLY, /* the one that is no fault */
    KV_FINDING_END
} kv_finding;
extern const char *const kv_finding_names[KV_FINDING_END];

kv_check kv_check_failed_by(kv_finding finding);

typedef struct {
    kv_verdict verdict; /* in place of an output; none beside one */
    kv_finding finding;
    unsigned passed; /* a set of the checks that the client made itself */
    char message[320], device[256];
    uint64_t kernel_ns, device_ns;
    kv_times times, baseline_times;
} kv_report;
