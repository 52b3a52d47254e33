/* What a plan's failing probes have in common. */
#pragma once

#include "daemon/model/result.h"

enum { KV_MAX_CAUSES = 48, KV_PROBE_TRAITS = 7 };

typedef struct {
    int failed, searched;
    int patterned; /* failing probes with enough of both right and wrong to show a pattern */
    unsigned rules_missed;
    int failed_with[KV_PROBE_TRAITS], passed_without[KV_PROBE_TRAITS];
    int64_t shortest_failed, longest_passed;

    int count;
    struct {
        kv_diagnosis first;
        int probes;
        bool amount_varies;
    } causes[KV_MAX_CAUSES];
} kv_plan_causes;

void kv_plan_causes_note(kv_plan_causes *causes, const kv_spec *probe, const kv_result *result);

/* Sets a failed plan's diagnoses and passes_under. */
void kv_plan_causes_report(kv_plan_causes *causes, kv_result *total);

/* Takes from a failure's diagnoses and summary the patterns that its plan doesn't bear out. */
void kv_plan_causes_prune(const kv_result *total, kv_result *failure);
