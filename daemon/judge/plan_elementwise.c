/* The probes for elementwise ops. */
#include "daemon/judge/inputs/classes.h"
#include "daemon/judge/plan.h"
#include "daemon/judge/random.h"

#include <math.h>

static const kv_elementwise *op_of(const kv_plan *plan) {
    return plan->job->op->elementwise;
}

static int tensor_count(const kv_plan *plan) {
    return plan->job->op->input_count - (plan->job->has_scalar || op_of(plan)->second_is_scalar);
}

static kv_shape line(int64_t length) {
    return (kv_shape){1, {length}};
}

static kv_dtype nth_dtype(int n) {
    return (kv_dtype)(KV_FLOAT64 + n % (KV_DTYPE_END - KV_FLOAT64));
}

static int param_settings(const kv_plan *plan) {
    return op_of(plan)->probe_params[0].count;
}

/* Setting 0 is the defaults. */
static void set_params(const kv_plan *plan, kv_spec *probe, int setting) {
    for (int i = 0; i < kv_op_param_count(probe->op); i++)
        kv_probe_param(probe, probe->op->params[i].name,
                       setting ? op_of(plan)->probe_params[i].values[setting - 1]
                               : probe->op->params[i].default_value);
}

/* Probes take the op's params, and a cast's outputs, in turn. An integer dtype skips fractions. */
static kv_spec *add(kv_plan *plan, const char *purpose, kv_shape shape,
                    kv_input_class input_class) {
    int turn = plan->count;
    kv_spec *probe = kv_plan_add(plan, purpose, shape);
    kv_error error;
    probe->input_class = input_class;
    set_params(plan, probe, turn % (param_settings(plan) + 1));
    if (probe->op->check_params && !probe->op->check_params(probe->params, probe->dtype, &error))
        set_params(plan, probe, 1);
    if (probe->op->gives == KV_GIVES_CHOSEN)
        probe->output.dtype = nth_dtype(turn);
    return probe;
}

static void add_lengths(kv_plan *plan) {
    static const int64_t boundaries[] = {4,    8,    16,   32,   64,   128,   256,   512,
                                         1024, 2048, 4096, 8160, 8192, 16384, 32768, 65536};
    add(plan, "no elements", line(0), KV_CLASS_TYPICAL);
    add(plan, "no elements", (kv_shape){3, {3, 0, 5}}, KV_CLASS_TYPICAL);
    add(plan, "one element", line(1), KV_CLASS_TYPICAL);
    add(plan, "two elements", line(2), KV_CLASS_TYPICAL);
    add(plan, "0-d", (kv_shape){0}, KV_CLASS_TYPICAL);
    for (size_t i = 0; i < sizeof boundaries / sizeof *boundaries; i++)
        for (int64_t length = boundaries[i] - 1; length <= boundaries[i] + 1; length++)
            add(plan, "a length at a boundary", line(length),
                length == boundaries[i] + 1 ? KV_CLASS_TYPICAL : KV_CLASS_MIXED);
    add(plan, "a length between boundaries", line(80), KV_CLASS_MIXED);
    add(plan, "more than a grid or a tile buffer holds", line((1 << 20) + 3), KV_CLASS_TYPICAL);
    add(plan, "many rows", (kv_shape){2, {65539, 2}}, KV_CLASS_TYPICAL);
    add(plan, "high rank", (kv_shape){5, {3, 2, 5, 2, 7}}, KV_CLASS_MIXED);
    add(plan, "high rank", (kv_shape){8, {2, 1, 3, 2, 1, 2, 2, 3}}, KV_CLASS_MIXED);
}

/* Long enough to cross every pair of special values, and to hold each in a vector's body. */
static void add_classes(kv_plan *plan) {
    int64_t specials = tensor_count(plan) > 1 ? 8191 : 2047;
    bool chooses_output = plan->job->op->gives == KV_GIVES_CHOSEN && !plan->job->output.dtype;
    int variants = chooses_output ? KV_DTYPE_END - KV_FLOAT64 : param_settings(plan) + 1;
    for (kv_input_class input_class = KV_CLASS_TYPICAL; input_class <= KV_CLASS_SPECIAL;
         input_class++)
        for (int variant = 0; variant < variants; variant++)
            add(plan, "one class of input",
                line(input_class == KV_CLASS_SPECIAL ? specials : 16383 / (variants > 4 ? 4 : 1)),
                input_class);
}

/* A vector kernel's tail is other code than its body, and needs its own hard inputs. */
static void add_tails(kv_plan *plan) {
    static const int64_t lengths[] = {3, 7, 15, 7, 31, 3, 63, 7};
    for (int i = 0; i < 32; i++)
        add(plan, "hard values in a tail", line(lengths[i % 8]),
            i < 26 ? KV_CLASS_SPECIAL : KV_CLASS_WIDE);
}

static void add_scalar(kv_plan *plan, kv_number scalar, int64_t length) {
    kv_spec *probe = add(plan, "a scalar operand", line(length), KV_CLASS_MIXED);
    probe->has_scalar = true;
    probe->scalar = scalar;
}

static void add_scalars(kv_plan *plan) {
    static const double usual[] = {3, -7, 1, -1, 0.1, 2, 0, -0.0, INFINITY, NAN};
    if (plan->job->op->input_count != 2 || plan->job->has_scalar)
        return;
    kv_points scalars = op_of(plan)->probe_scalars;
    if (scalars.count == 0)
        scalars = (kv_points){usual, sizeof usual / sizeof *usual};
    bool zero_is_undefined =
        op_of(plan)->undefined.input == 1 && !kv_dtypes[plan->job->dtype].is_float;
    for (int i = 0; i < scalars.count; i++)
        if (scalars.values[i] != 0 || !zero_is_undefined)
            add_scalar(plan, kv_number_real(scalars.values[i]),
                       op_of(plan)->second_is_scalar ? 4095 : 2047);
}

static void add_broadcasts(kv_plan *plan) {
    static const kv_shape pairs[][2] = {{{2, {5, 37}}, {1, {37}}},
                                        {{2, {5, 37}}, {2, {5, 1}}},
                                        {{2, {9, 1}}, {2, {1, 19}}},
                                        {{1, {67}}, {0}},
                                        {{1, {67}}, {1, {1}}},
                                        {{4, {2, 3, 4, 5}}, {3, {3, 1, 5}}},
                                        {{5, {2, 1, 3, 1, 9}}, {4, {4, 1, 2, 1}}},
                                        {{2, {0, 3}}, {2, {1, 3}}}};
    int tensors = tensor_count(plan);
    for (size_t i = 0; tensors > 1 && i < sizeof pairs / sizeof *pairs; i++)
        for (int smaller = 0; smaller < tensors; smaller++) {
            kv_spec *probe = add(plan, "broadcast operands", pairs[i][0], KV_CLASS_TYPICAL);
            for (int k = 0; k < tensors; k++)
                kv_probe_shape(probe, k, pairs[i][k == smaller]);
        }
}

static void add_layouts(kv_plan *plan) {
    int tensors = tensor_count(plan);
    for (kv_arrangement arrangement = 0; arrangement < KV_ARRANGEMENT_END; arrangement++) {
        kv_shape shape = arrangement == KV_MISALIGNED ? line(131) : (kv_shape){2, {6, 35}};
        for (int k = 0; k <= tensors; k++) {
            kv_spec *probe =
                add(plan, (k == tensors ? kv_output_purposes : kv_input_purposes)[arrangement],
                    shape, KV_CLASS_TYPICAL);
            kv_probe_arrange(k == tensors ? &probe->output : &probe->inputs[k], shape, arrangement);
        }
        kv_shape cube = {3, {3, 4, 17}};
        kv_spec *probe = add(plan, "the same layout throughout", cube, KV_CLASS_MIXED);
        for (int k = 0; k <= tensors; k++)
            kv_probe_arrange(k == tensors ? &probe->output : &probe->inputs[k], cube, arrangement);
    }
    kv_tensor_spec *expanded =
        &add(plan, "an input with stride 0", (kv_shape){2, {4, 19}}, KV_CLASS_TYPICAL)->inputs[0];
    expanded->has_strides = true;
    expanded->strides = (kv_shape){2, {0, 1}};
}

/* A 16-bit input has few enough values to try them all, even in the standard plan. */
static void add_sweeps(kv_plan *plan) {
    const kv_spec *job = plan->job;
    size_t bits = kv_dtypes[job->dtype].size * 8 * (size_t)tensor_count(plan);
    if (job->input_class || job->input_count || bits > (job->plan == KV_DEEP_PLAN ? 32 : 16))
        return;
    bool chooses_output = job->op->gives == KV_GIVES_CHOSEN && !job->output.dtype;
    for (int i = 0; i < (chooses_output ? KV_DTYPE_END - KV_FLOAT64 : 1); i++) {
        kv_spec *probe = add(plan, "every bit pattern", line(0), KV_CLASS_EXHAUSTIVE);
        probe->shape_count = 0;
        probe->repeat = 1;
    }
}

static void add_large(kv_plan *plan) {
    const int64_t past_int32 = (INT64_C(1) << 31) + 67;
    for (kv_input_class input_class = KV_CLASS_TYPICAL; input_class <= KV_CLASS_SPECIAL;
         input_class++)
        add(plan, "a large sample of one class", line((1 << 22) + 5), input_class);
    for (int is_output = 0; is_output < 2; is_output++) {
        kv_spec *probe = add(plan, "offsets past 2^31", (kv_shape){2, {3, 67}}, KV_CLASS_TYPICAL);
        kv_tensor_spec *spread = is_output ? &probe->output : &probe->inputs[0];
        spread->has_strides = true;
        spread->strides = (kv_shape){2, {past_int32 / 2, 1}};
    }
    add(plan, "more than 2^31 elements", line(past_int32), KV_CLASS_TYPICAL)->repeat = 1;
}

void kv_plan_elementwise(kv_plan *plan) {
    add_lengths(plan);
    add_classes(plan);
    add_tails(plan);
    add_scalars(plan);
    add_broadcasts(plan);
    add_layouts(plan);
    add_sweeps(plan);
    if (plan->job->plan == KV_DEEP_PLAN)
        add_large(plan);
}
