#include "daemon/judge/explain/plan_causes.h"

#include "daemon/judge/explain/diagnose.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { IN_PLACE, EMPTY, ZERO_D, BROADCAST, MISALIGNED, STRIDED, OTHER_PARAMS };

static const struct {
    const char *kind, *detail;
} traits[KV_PROBE_TRAITS] = {
    [IN_PLACE] = {"only_in_place", "it fails only when the output is written over an input"},
    [EMPTY] = {"only_empty", "it fails only on empty tensors"},
    [ZERO_D] = {"only_0d", "it fails only with a 0-d or scalar operand"},
    [BROADCAST] = {"only_broadcast", "it fails only when an operand is broadcast"},
    [MISALIGNED] = {"only_misaligned", "it fails only when a tensor is misaligned"},
    [STRIDED] = {"only_strided", "it fails only when a tensor isn't contiguous"},
    [OTHER_PARAMS] = {"only_other_params", "it fails only with params other than the defaults"},
};

static bool is_expanded(const kv_layout *layout) {
    for (int axis = 0; axis < layout->shape.rank; axis++)
        if (layout->strides[axis] == 0 && layout->shape.extents[axis] > 1)
            return true;
    return false;
}

static unsigned tensor_traits(const kv_tensor_spec *tensor) {
    return (unsigned)is_expanded(&tensor->layout) << BROADCAST |
           (unsigned)(kv_shape_elements(&tensor->shape) == 0) << EMPTY |
           (unsigned)(tensor->layout.offset != 0) << MISALIGNED |
           (unsigned)!kv_layout_is_packed(&tensor->layout) << STRIDED;
}

static unsigned probe_traits(const kv_spec *probe) {
    unsigned found = (unsigned)probe->outputs->in_place << IN_PLACE;
    for (int j = 0; j < probe->output_count; j++)
        found |= tensor_traits(&probe->outputs[j]);
    for (int k = 0; k < probe->input_count; k++) {
        const kv_shape *shape = &probe->inputs[k].shape;
        found |= tensor_traits(&probe->inputs[k]) | (unsigned)(shape->rank == 0) << ZERO_D;
        found |=
            (unsigned)(probe->op->elementwise && !kv_shape_equal(shape, &probe->outputs->shape))
            << BROADCAST;
    }
    for (int i = 0; i < kv_op_param_count(probe->op); i++)
        found |= (unsigned)(probe->params[i].real != probe->op->params[i].default_value)
                 << OTHER_PARAMS;
    return found;
}

/* Where the detail gives a scale's amount, or NULL. */
static const char *amount_in(const kv_diagnosis *cause) {
    static const char before[] = "` times ";
    const char *found = strstr(cause->detail, before);
    return found ? found + strlen(before) : NULL;
}

/* Each amount is fitted to one probe's errors, so those of one slip differ a little. */
static bool amounts_differ(const kv_diagnosis *a, const kv_diagnosis *b) {
    if (!amount_in(a) || !amount_in(b))
        return false;
    double first = strtod(amount_in(a), NULL), second = strtod(amount_in(b), NULL);
    return fabs(second - first) > fabs(first - 1) / 2;
}

/* Probes may show different changes or regions, so those count apart; but not by a scale's amount.
 */
static bool is_same_cause(const kv_diagnosis *a, const kv_diagnosis *b) {
    const char *amount = amount_in(a);
    return strcmp(a->kind, b->kind) == 0 &&
           (!kv_words_contain("single_change wrong_region", a->kind) ||
            strncmp(a->detail, b->detail,
                    amount ? (size_t)(amount - a->detail) : sizeof a->detail) == 0);
}

static void note_diagnosis(kv_plan_causes *causes, const kv_diagnosis *diagnosis) {
    int i = 0;
    while (i < causes->count && !is_same_cause(&causes->causes[i].first, diagnosis))
        i++;
    if (i == KV_MAX_CAUSES || strcmp(diagnosis->kind, "one_class") == 0)
        return;
    if (i == causes->count)
        causes->causes[causes->count++].first = *diagnosis;
    causes->causes[i].probes++;
    causes->causes[i].amount_varies |= amounts_differ(&causes->causes[i].first, diagnosis);
}

void kv_plan_causes_note(kv_plan_causes *causes, const kv_spec *probe, const kv_result *result) {
    unsigned found = probe_traits(probe);
    int64_t elements = kv_shape_elements(&probe->outputs->shape);
    for (int trait = 0; trait < KV_PROBE_TRAITS; trait++) {
        causes->failed_with[trait] += result->verdict == KV_FAIL && (found & 1U << trait);
        causes->passed_without[trait] += result->verdict == KV_PASS && !(found & 1U << trait);
    }
    if (result->verdict == KV_PASS)
        causes->longest_passed = kv_max(causes->longest_passed, elements);
    if (result->verdict != KV_FAIL)
        return;
    causes->shortest_failed =
        causes->failed++ ? kv_min(causes->shortest_failed, elements) : elements;
    causes->patterned += result->stats.mismatches >= 8 && 2 * result->stats.mismatches < elements;
    causes->searched += result->was_searched;
    causes->rules_missed |= ~result->passes_under;
    for (int i = 0; i < result->diagnosis_count; i++)
        note_diagnosis(causes, &result->diagnoses[i]);
}

/* A cause that few of the failing probes show is more likely their coincidence. */
static void report_common_causes(kv_plan_causes *causes, kv_result *total) {
    for (int i = 0; i < causes->count; i++) /* these are looked for in only some of the probes */
        if (kv_words_contain("single_change narrow_accumulator", causes->causes[i].first.kind))
            causes->causes[i].probes =
                (2 * causes->causes[i].probes >= causes->searched) * causes->failed;
    for (int i = 0; i < causes->count; i++) /* and these are seen, not inferred */
        if (kv_words_contain("not_repeatable later_call cached_result work_left_running",
                             causes->causes[i].first.kind))
            causes->causes[i].probes =
                (int)kv_max(causes->causes[i].probes, kv_divide_up(causes->failed, 4));
    for (;;) {
        int best = 0;
        for (int i = 1; i < causes->count; i++)
            best = causes->causes[i].probes > causes->causes[best].probes ? i : best;
        if (causes->count == 0 || causes->causes[best].probes == 0 ||
            4 * causes->causes[best].probes < causes->failed)
            return;
        const kv_diagnosis *cause = &causes->causes[best].first;
        bool says_only = kv_words_contain("special_value large_integers", cause->kind);
        if (causes->causes[best].amount_varies)
            kv_result_diagnose(total, cause->kind, "%.*sa factor that varies",
                               (int)(amount_in(cause) - cause->detail), cause->detail);
        else if (!says_only || causes->causes[best].probes >= causes->patterned)
            kv_result_diagnose(total, cause->kind, "%s", cause->detail);
        causes->causes[best].probes = 0;
    }
}

void kv_plan_causes_report(kv_plan_causes *causes, kv_result *total) {
    total->passes_under = ~causes->rules_missed;
    report_common_causes(causes, total);
    for (int trait = 0; trait < KV_PROBE_TRAITS; trait++)
        if (causes->failed >= 2 && causes->failed_with[trait] == causes->failed &&
            causes->passed_without[trait] >= 8) {
            kv_result_diagnose(total, traits[trait].kind, "%s", traits[trait].detail);
            break;
        }
    bool typical_fails = total->stats.by_class[KV_CLASS_TYPICAL].mismatches > 0;
    if (typical_fails && causes->failed >= 2 && causes->shortest_failed > causes->longest_passed &&
        causes->longest_passed > 1)
        kv_result_diagnose(total, "only_large",
                           "it passes up to %" PRId64 " elements, and fails from %" PRId64,
                           causes->longest_passed, causes->shortest_failed);
    kv_diagnose_classes(&total->stats, total);
}

void kv_plan_causes_prune(const kv_result *total, kv_result *failure) {
    static const char patterns[] = "subnormals_flushed signed_zero special_value saturation "
                                   "intermediate_overflow large_integers last_place all_zeros "
                                   "single_change narrow_accumulator";
    int kept = 0;
    for (int i = 0; i < failure->diagnosis_count; i++) {
        const kv_diagnosis *cause = &failure->diagnoses[i];
        char *quoted = strstr(failure->summary, cause->detail);
        const kv_diagnosis *common = kv_result_diagnosis(total, cause->kind);
        if (!kv_words_contain(patterns, cause->kind) || (common && is_same_cause(common, cause)))
            failure->diagnoses[kept++] = *cause;
        else if (quoted) /* it ends the summary, after "; " */
            quoted[-2] = '\0';
    }
    failure->diagnosis_count = kept;
}
