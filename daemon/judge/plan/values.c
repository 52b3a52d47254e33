/* The probes that vary what tensors hold. */
#include "daemon/judge/plan/sections.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "daemon/ops/rows/inputs.h"
#include "kernels/tensor/bits.h"

#include <math.h>

static kv_sketch sketch_line(const kv_planner *planner, const char *purpose, int64_t length,
                             kv_input_class input_class) {
    kv_sketch sketch = kv_sketch_new(planner, purpose);
    kv_sketch_set(planner, &sketch, planner->main_axis, length);
    sketch.input_class = input_class;
    return sketch;
}

/* Successive probes take the dtypes in turn, for an output that may have any. */
static int output_dtypes(const kv_planner *planner) {
    const kv_spec *job = planner->job;
    bool varies = job->op->signature->outputs.at->dtype == KV_ANY_DTYPE && !job->outputs->dtype;
    return varies ? KV_DTYPE_END - KV_FLOAT64 : 1;
}

/* Long enough to cross every pair of special values, and to hold each in a vector's body. */
static void add_classes(kv_planner *planner) {
    int variants = planner->settings * output_dtypes(planner);
    for (kv_input_class each = KV_CLASS_TYPICAL; each <= KV_CLASS_SPECIAL; each++)
        for (int variant = 0; variant < variants; variant++) {
            int64_t length = variants > 4 ? 4095 : 16383;
            if (each == KV_CLASS_SPECIAL)
                length = planner->operands > 1 ? 8191 : 2047;
            kv_sketch sketch = sketch_line(planner, "one class of input", length, each);
            sketch.setting = variant;
            kv_plan_add(planner, sketch);
        }
    for (kv_input_class each = KV_CLASS_TYPICAL; planner->is_deep && each <= KV_CLASS_SPECIAL;
         each++)
        kv_plan_add(planner, sketch_line(planner, "one class of input", (1 << 22) + 5, each));
}

/* A vector kernel's tail is other code than its body, and needs its own hard inputs. */
static void add_tails(kv_planner *planner) {
    static const int64_t lengths[] = {3, 7, 15, 7, 31, 3, 63, 7};
    for (int i = 0; i < 32; i++)
        kv_plan_add(planner, sketch_line(planner, "hard values in a tail", lengths[i % 8],
                                         i < 26 ? KV_CLASS_SPECIAL : KV_CLASS_WIDE));
}

static void add_scalars(kv_planner *planner) {
    static const double usual[] = {3, -7, 1, -1, 0.1, 2, 0, -0.0, INFINITY, NAN};
    const kv_spec *job = planner->job;
    const kv_elementwise *op = job->op->elementwise;
    bool is_needed = kv_op_takes_scalar(job->op);
    bool is_offered = kv_offer_takes_rank(&job->offer, 0) && job->offer.layouts == KV_ANY_LAYOUT;
    bool is_mixed = job->input_count > 1 && kv_dtype_is_chosen(job, 1); /* a scalar can't be */
    if (planner->inputs != 2 || job->has_scalar || is_mixed || !(is_needed || is_offered))
        return;
    kv_points scalars = op->probe_scalars;
    if (scalars.count == 0)
        scalars = (kv_points){usual, sizeof usual / sizeof *usual};
    bool zero_is_undefined = op->undefined.input == 1 && !kv_dtypes[job->dtype].is_float;
    for (int i = 0; i < scalars.count; i++) {
        if (scalars.values[i] == 0 && zero_is_undefined)
            continue;
        kv_spec *probe = kv_plan_add(planner, sketch_line(planner, "a scalar operand",
                                                          is_needed ? 4095 : 2047, KV_CLASS_MIXED));
        probe->inputs[1] = (kv_tensor_spec){0};
        probe->has_scalar = true;
        probe->scalar = kv_number_real(scalars.values[i]);
    }
}

/* A 16-bit input has few enough values to try them all, even in the standard plan. */
static void add_sweeps(kv_planner *planner) {
    const kv_spec *job = planner->job;
    size_t bits = kv_dtypes[job->dtype].size * 8 * (size_t)planner->operands;
    if (job->input_class || job->input_count || bits > (planner->is_deep ? 32 : 16))
        return;
    for (int i = 0; i < output_dtypes(planner); i++) {
        kv_spec *probe =
            kv_plan_add(planner, sketch_line(planner, "every bit pattern", 1, KV_CLASS_EXHAUSTIVE));
        probe->shape_count = 0;
        probe->repeat = 1;
    }
}

enum { NAN_PAYLOADS = 5, ROW_WITH_A_NAN = 19 };

static uint64_t infinity_bits(const kv_dtype_traits *traits) {
    return (UINT64_C(1) << (8 * traits->size - 1)) - (UINT64_C(1) << (traits->precision - 1));
}

/* NaNs that a test on the high bits misses, or that rounding carries into another value. */
static kv_number nan_bits(const kv_dtype_traits *traits, int which) {
    uint64_t sign = UINT64_C(1) << (8 * traits->size - 1);
    uint64_t payload = (UINT64_C(1) << (traits->precision - 1)) - 1;
    uint64_t payloads[NAN_PAYLOADS] = {1, sign | 1, payload, sign | payload, payload >> 1};
    return kv_number_unsigned(infinity_bits(traits) | payloads[which]);
}

/* The other operands are plain, as C's pow(1, x) is 1 only for a quiet NaN. */
static void add_nan_payloads(kv_planner *planner, int k) {
    const kv_number plain = kv_number_real(2.5);
    const kv_dtype_traits *traits = &kv_dtypes[planner->job->dtype];
    if (!traits->has_infinity || planner->job->has_scalar || kv_op_takes_scalar(planner->job->op))
        return;
    kv_number patterns[NAN_PAYLOADS];
    for (int i = 0; i < NAN_PAYLOADS; i++)
        patterns[i] = nan_bits(traits, i);
    for (int i = 0; i < output_dtypes(planner); i++) {
        kv_spec *probe =
            kv_plan_add(planner, sketch_line(planner, "NaN payloads", 85, KV_CLASS_TYPICAL));
        for (int other = 0; other < probe->input_count; other++)
            if (kv_tensor_info_of(probe, other)->domain == KV_REAL)
                kv_fill_values(&probe->inputs[other], other == k ? patterns : &plain,
                               other == k ? NAN_PAYLOADS : 1);
        probe->inputs[k].fill = probe->inputs[k].fill ? KV_FILL_BITS : KV_FILL_NONE;
    }
}

/* Rows of ones, each with a single NaN. */
static void add_nan_payloads_in_rows(kv_planner *planner) {
    const kv_dtype_traits *traits = &kv_dtypes[planner->job->dtype];
    if (!traits->has_infinity)
        return;
    kv_number rows[NAN_PAYLOADS * ROW_WITH_A_NAN];
    uint64_t one = infinity_bits(traits) >> 1 & infinity_bits(traits);
    for (int i = 0; i < NAN_PAYLOADS * ROW_WITH_A_NAN; i++)
        rows[i] = i % ROW_WITH_A_NAN == 1 ? nan_bits(traits, i / ROW_WITH_A_NAN)
                                          : kv_number_unsigned(one);
    kv_spec *probe = kv_plan_add(
        planner, sketch_line(planner, "NaN payloads", ROW_WITH_A_NAN, KV_CLASS_TYPICAL));
    kv_fill_values(probe->inputs, rows, sizeof rows / sizeof *rows);
    probe->inputs->fill = KV_FILL_BITS;
}

/* Sums that no order rounds, and counts of equal terms, which stall a narrow accumulator. */
static void add_whole_numbers(kv_planner *planner) {
    static const int64_t lengths[] = {7, 33, 257, 1000, 4099, 70001};
    const kv_row_inputs *rows = planner->job->op->rows;
    const kv_dtype_traits *dtype = &kv_dtypes[planner->job->dtype];
    for (int i = 0; i < 12; i++) {
        bool equal = i % 2;
        if (equal ? rows->has_weights || i == 11 : !rows->exact_on_integers && rows->degree != 1)
            continue;
        kv_sketch sketch = sketch_line(planner, equal ? "equal values" : "small whole numbers",
                                       lengths[i / 2], KV_CLASS_TYPICAL);
        sketch.budget = equal ? 2 * lengths[i / 2] : 40000;
        kv_spec *probe = kv_plan_add(planner, sketch);
        for (int k = 0; k < probe->input_count; k++)
            kv_fill_range(&probe->inputs[k], KV_FILL_INTEGERS,
                          equal                               ? 1
                          : dtype->is_float || dtype->min < 0 ? -3
                                                              : 0,
                          equal ? 1 : 3);
        if (rows->exact_on_integers)
            probe->tolerance.base = KV_RULE_EXACT;
    }
}

static void add_settings(kv_planner *planner, int64_t length) {
    for (int setting = 0; setting < planner->settings; setting++) {
        kv_sketch sketch =
            sketch_line(planner, "each setting of the params", length, KV_CLASS_MIXED);
        sketch.setting = setting;
        kv_plan_add(planner, sketch);
    }
}

/* With the next seed's draws, the first two meet a given 24-bit uniform 19 times in 20. Where
 * bounds cut the row short, more rows make up the count. */
static void add_large_samples(kv_planner *planner) {
    static const int64_t counts[] = {1 << 24, (1 << 23) + 5, 1 << 28};
    for (int i = 0; i < 2 + planner->is_deep; i++) {
        int64_t length = kv_bound_down(planner->bounds[planner->main_axis], counts[i]);
        kv_sketch sketch = sketch_line(planner, "a large sample", counts[i], KV_CLASS_NONE);
        if (length > 0 && length <= counts[i] / 2)
            kv_sketch_set(planner, &sketch, KV_BATCH, counts[i] / length);
        sketch.setting = i == 1;
        kv_plan_add(planner, sketch);
    }
}

void kv_plan_values(kv_planner *planner) {
    const kv_op *op = planner->job->op;
    if (op->elementwise) {
        add_classes(planner);
        add_tails(planner);
        add_scalars(planner);
        add_sweeps(planner);
        for (int k = 0; k < planner->operands; k++)
            add_nan_payloads(planner, k);
    } else if (op->rows) {
        add_whole_numbers(planner);
        add_nan_payloads_in_rows(planner);
        add_settings(planner, 5);
        add_settings(planner, 65);
    } else {
        add_settings(planner, 200003);
        add_large_samples(planner);
    }
}
