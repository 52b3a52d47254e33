#include "daemon/model/result.h"

#include "daemon/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const kv_verdict_names[KV_VERDICT_END] = {"", "pass", "fail", "skip", "error"};
const char *const kv_outcome_names[KV_OUTCOME_END] = {"", "skipped", "pass", "fail"};
const double kv_ulp_bin_edges[KV_ULP_BINS] = {0.5, 1, 2, 4, 8, 16, 256, 65536, 0x1p32, INFINITY};

const kv_diagnosis *kv_result_diagnosis(const kv_result *result, const char *kind) {
    for (int i = 0; i < result->diagnosis_count; i++)
        if (strcmp(result->diagnoses[i].kind, kind) == 0)
            return &result->diagnoses[i];
    return NULL;
}

void kv_result_diagnose(kv_result *result, const char *kind, const char *format, ...) {
    if (result->diagnosis_count == KV_MAX_DIAGNOSES || kv_result_diagnosis(result, kind))
        return;
    kv_diagnosis *diagnosis = &result->diagnoses[result->diagnosis_count++];
    *diagnosis = (kv_diagnosis){.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(diagnosis->detail, sizeof diagnosis->detail, format, arguments);
    va_end(arguments);
}

kv_check kv_first_failed_check(const kv_result *result) {
    kv_check check = 0;
    while (check < KV_CHECK_END && result->checks[check] != KV_FAILED)
        check++;
    return check;
}

void kv_result_free(kv_result *result) {
    for (int i = 0; i < result->failure_count; i++) {
        kv_spec_free(&result->failures[i].spec);
        kv_result_free(&result->failures[i].result);
    }
    free(result->failures);
    if (result->suggested)
        kv_offer_free(result->suggested);
    free(result->suggested);
    free(result->log);
    *result = (kv_result){0};
}
