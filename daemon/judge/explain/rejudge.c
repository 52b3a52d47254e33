#include "daemon/judge/explain/rejudge.h"

#include "daemon/judge/validate/validate.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "daemon/ops/limits.h"

#include <string.h>

/* A shorter output fits a wrong explanation too easily. */
enum { FEWEST_ELEMENTS = 7 };

/* Derived bounds read the tolerance from the spec. */
static bool passes_under(const kv_comparison *comparison, kv_tolerance tolerance,
                         kv_executor *executor) {
    kv_spec spec = *comparison->operands.spec;
    kv_comparison other = kv_comparison_variant(comparison);
    if (spec.op->steps && tolerance.compute <= spec.tolerance.compute) /* the same values serve */
        other.operands.prepared = comparison->operands.prepared;
    spec.tolerance = tolerance;
    other.operands.spec = &spec;
    other.limits = kv_spec_limits(&spec, comparison->operands.output, &tolerance);
    return kv_compare_passes(&other, executor);
}

unsigned kv_rules_met(const kv_comparison *comparison, kv_executor *executor) {
    unsigned met = 0;
    for (kv_rule rule = KV_RULE_TORCH; rule < KV_RULE_END; rule++)
        met |= (unsigned)passes_under(comparison, (kv_tolerance){.base = rule}, executor) << rule;
    return met;
}

kv_compute kv_compute_needed(const kv_comparison *comparison, kv_executor *executor) {
    kv_tolerance tolerance = comparison->operands.spec->tolerance;
    while (++tolerance.compute < KV_COMPUTE_END && !passes_under(comparison, tolerance, executor))
        continue;
    return tolerance.compute;
}

/* False if the view is packed already, or its storage is too small to be read that way. */
static bool take_as_packed(kv_view *view) {
    kv_layout packed = kv_layout_contiguous(&view->layout.shape);
    if (kv_layout_is_packed(&view->layout) ||
        view->layout.offset + packed.storage > view->layout.storage)
        return false;
    memcpy(view->layout.strides, packed.strides, sizeof packed.strides);
    return true;
}

/* Among inputs of several layouts, a kernel may misread just one. */
static bool diagnose_one_input(const kv_comparison *comparison, kv_executor *executor,
                               kv_result *result) {
    int count = comparison->operands.spec->input_count;
    for (int k = 0; count > 1 && k < count && !comparison->operands.golden; k++) {
        kv_comparison other = kv_comparison_variant(comparison);
        if (take_as_packed(&other.operands.inputs[k]) && kv_compare_passes(&other, executor)) {
            kv_result_diagnose(
                result, "strides_ignored",
                "it ignores strides: the result is right for input %d taken as contiguous", k);
            return true;
        }
    }
    return false;
}

bool kv_diagnose_strides(const kv_comparison *comparison, kv_executor *executor,
                         kv_result *result) {
    static const char *const culprits[] = {"", "its inputs", "its output", "its inputs and output"};
    enum { INPUTS = 1, OUTPUT = 2 };
    for (int ignored = INPUTS; ignored <= (INPUTS | OUTPUT) && !comparison->operands.golden;
         ignored++) {
        kv_comparison other = kv_comparison_variant(comparison);
        int changed = ignored & OUTPUT && take_as_packed(&other.output) ? OUTPUT : 0;
        for (int k = 0; ignored & INPUTS && k < comparison->operands.spec->input_count; k++)
            changed |= take_as_packed(&other.operands.inputs[k]) ? INPUTS : 0;
        if (changed == ignored && kv_compare_passes(&other, executor)) {
            kv_result_diagnose(result, "strides_ignored",
                               "it ignores strides: the result is right for %s taken as contiguous",
                               culprits[ignored]);
            return true;
        }
    }
    return diagnose_one_input(comparison, executor, result);
}

/* `spec` shares the original's values. */
static bool passes_as(const kv_comparison *comparison, const kv_spec *spec, kv_executor *executor) {
    kv_comparison other = kv_comparison_variant(comparison);
    other.operands.spec = spec;
    other.limits = kv_spec_limits(spec, comparison->operands.output, &(kv_tolerance){0});
    return kv_compare_passes(&other, executor);
}

static void set_default_params(kv_spec *spec) {
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        spec->params[i] = kv_number_real(spec->op->params[i].default_value);
}

static bool diagnose_lookalike(const kv_comparison *comparison, kv_executor *executor,
                               kv_result *result) {
    const kv_spec *spec = comparison->operands.spec;
    const char *lookalikes = spec->op->elementwise->lookalikes;
    kv_spec other = *spec;
    for (size_t i = 0; lookalikes && (other.op = kv_op_at(i)); i++) {
        if (!kv_words_contain(lookalikes, other.op->name) ||
            !(other.op->dtypes & 1U << spec->dtype) ||
            other.op->signature->outputs.at->dtype != spec->op->signature->outputs.at->dtype)
            continue;
        set_default_params(&other);
        if (passes_as(comparison, &other, executor)) {
            kv_result_diagnose(result, "matches_other_op", "it computes %s, not %s", other.op->name,
                               spec->op->name);
            return true;
        }
    }
    return false;
}

static bool diagnose_swap(const kv_comparison *comparison, kv_executor *executor,
                          kv_result *result) {
    int last = comparison->operands.spec->input_count - 1;
    if (last < 1 ||
        comparison->operands.inputs[last].dtype != comparison->operands.inputs[last - 1].dtype)
        return false;
    kv_comparison other = kv_comparison_variant(comparison);
    other.operands.inputs[last] = comparison->operands.inputs[last - 1];
    other.operands.inputs[last - 1] = comparison->operands.inputs[last];
    if (!kv_compare_passes(&other, executor))
        return false;
    kv_result_diagnose(result, "operands_swapped",
                       "the result is right for its last two inputs swapped");
    return true;
}

/* A param may place an axis, or size one. `other` is the caller's to free. */
static bool keeps_shapes(const kv_spec *spec, int param, kv_spec *other) {
    kv_error error;
    kv_spec_copy(other, spec);
    other->params[param] = kv_number_real(spec->op->params[param].default_value);
    bool same =
        other->params[param].real != spec->params[param].real && kv_spec_validate(other, &error);
    for (int j = 0; same && j < spec->output_count; j++)
        same = kv_shape_equal(&other->outputs[j].shape, &spec->outputs[j].shape);
    return same;
}

static bool diagnose_ignored_param(const kv_comparison *comparison, kv_executor *executor,
                                   kv_result *result) {
    const kv_spec *spec = comparison->operands.spec;
    bool found = false;
    for (int i = 0; !found && i < kv_op_param_count(spec->op); i++) {
        const kv_param_info *info = &spec->op->params[i];
        kv_spec other;
        found = keeps_shapes(spec, i, &other) && passes_as(comparison, &other, executor);
        kv_spec_free(&other);
        if (found)
            kv_result_diagnose(result, "param_ignored",
                               "it ignores %s: the result is right for the default, %g", info->name,
                               info->default_value);
    }
    return found;
}

bool kv_diagnose_other_meaning(const kv_comparison *comparison, const kv_tally *tally,
                               kv_executor *executor, kv_result *result) {
    const kv_spec *spec = comparison->operands.spec;
    /* An output that meets the default tolerance is only less accurate than the job asked. */
    if (comparison->operands.golden || tally->stats.elements < FEWEST_ELEMENTS ||
        tally->stats.mismatches < 2 || passes_as(comparison, spec, executor))
        return false;
    if (diagnose_ignored_param(comparison, executor, result))
        return true;
    return spec->op->elementwise && (diagnose_lookalike(comparison, executor, result) ||
                                     diagnose_swap(comparison, executor, result));
}
