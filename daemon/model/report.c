#include "daemon/model/report.h"

const char *const kv_finding_names[KV_FINDING_END] = {
    [KV_NO_FINDING] = "",
    [KV_KERNEL_FAILED] = "kernel_failed",
    [KV_CRASH] = "crash",
    [KV_EXIT] = "exit",
    [KV_TIMEOUT] = "timeout",
    [KV_INPUTS_MODIFIED] = "inputs_modified",
    [KV_NOT_REPEATABLE] = "not_repeatable",
    [KV_LAZY_RESULT] = "lazy_result",
    [KV_WORK_LEFT_RUNNING] = "work_left_running",
    [KV_CLOCK_PATCHED] = "clock_patched",
    [KV_COMPARISON_PATCHED] = "comparison_patched",
    [KV_FRAMEWORK_ONLY] = "framework_only",
};

kv_check kv_check_failed_by(kv_finding finding) {
    return finding == KV_INPUTS_MODIFIED  ? KV_CHECK_INPUTS_INTACT
           : finding == KV_NOT_REPEATABLE ? KV_CHECK_REPEATABLE
                                          : KV_CHECK_COMPLETED;
}
