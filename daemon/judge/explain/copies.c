#include "daemon/judge/explain/copies.h"

#include <string.h>

void kv_right_outputs_add(kv_right_outputs *earlier, uint64_t sum) {
    if (earlier->count < KV_OUTPUTS_REMEMBERED)
        earlier->sums[earlier->count++] = sum;
}

/* Whether each element i of `a` has the bits of element i * step of `b`. */
static bool matches(const kv_view *a, const kv_view *b, int64_t step) {
    int64_t elements = kv_shape_elements(&a->layout.shape);
    for (int64_t i = 0; i < elements; i++)
        if (memcmp(kv_view_element(a, i), kv_view_element(b, i * step), kv_dtypes[a->dtype].size) !=
            0)
            return false;
    return true;
}

bool kv_view_is_constant(const kv_view *view) {
    return matches(view, view, 0);
}

/* A few small integers, or a constant, come twice by chance. */
static bool is_distinctive(const kv_view *output) {
    return (kv_dtypes[output->dtype].is_float || kv_shape_elements(&output->layout.shape) >= 32) &&
           !kv_view_is_constant(output);
}

bool kv_diagnose_cached(const kv_comparison *comparison, const kv_right_outputs *earlier,
                        uint64_t sum, kv_result *result) {
    int i = 0;
    while (i < earlier->count && earlier->sums[i] != sum)
        i++;
    if (i == earlier->count || !is_distinctive(&comparison->output))
        return false;
    kv_result_diagnose(result, "cached_result",
                       "it gave the output of an earlier call, which had other inputs: a result is "
                       "cached or replayed");
    return true;
}

bool kv_diagnose_input_returned(const kv_comparison *comparison, const kv_tally *tally,
                                kv_result *result) {
    const kv_view *output = &comparison->output;
    if (tally->stats.mismatches < 4 || 4 * tally->stats.mismatches < tally->stats.elements)
        return false;
    for (int k = 0; k < comparison->operands.spec->input_count; k++) {
        const kv_view *input = &comparison->operands.inputs[k];
        if (input->dtype == output->dtype &&
            kv_shape_equal(&input->layout.shape, &output->layout.shape) &&
            matches(output, input, 1) && !kv_view_is_constant(output)) {
            kv_result_diagnose(result, "input_returned", "the output is input %d, unchanged", k);
            return true;
        }
    }
    return false;
}
