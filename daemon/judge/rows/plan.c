/* The probes of reductions, scans, softmax and the norms. */
#include "daemon/judge/plan.h"

#include "daemon/judge/rows/probes.h"
#include "daemon/judge/rows/recipe.h"
#include "kernels/tensor/bits.h"

static const kv_row_traits *traits_of(const kv_plan *plan) {
    return plan->job->op->rows->traits;
}

static bool varies_axis(const kv_plan *plan) {
    return traits_of(plan)->form <= KV_ROWS_SCANNED && !plan->job->param_given[0];
}

/* Enough `mixed` rows for every pattern to appear. */
static int64_t all_patterns(const kv_plan *plan) {
    return 2 * kv_special_row_count(traits_of(plan)) + 1;
}

/* `count` rows of `length`, which lie along the job's own axis if it gives one. */
static kv_shape rows_shape(const kv_plan *plan, int64_t count, int64_t length) {
    int64_t axis = traits_of(plan)->form == KV_ROWS_NORMALISED ? -1 : plan->job->params[0].integer;
    axis = kv_max(kv_min(axis, KV_MAX_RANK - 1), -KV_MAX_RANK);
    kv_shape shape = {(int)kv_max(axis < 0 ? -axis : axis + 1, 2), {1, 1, 1, 1, 1, 1, 1, 1}};
    axis = (axis + shape.rank) % shape.rank;
    shape.extents[axis] = length;
    shape.extents[axis == 0 ? shape.rank - 1 : 0] = count;
    return shape;
}

/* A norm's probes take turns with and without each optional input. */
static kv_spec *add_shape(kv_plan *plan, const char *purpose, kv_shape shape) {
    const kv_op *op = plan->job->op;
    int inputs = plan->job->input_count;
    if (inputs == 0)
        inputs = 1 + op->optional_inputs - plan->count % (1 + op->optional_inputs);
    kv_spec *probe = kv_plan_add(plan, purpose, shape);
    for (int k = 0; k < inputs; k++)
        kv_probe_shape(probe, k, k == 0 ? shape : op->rows->shared_shape(&shape, k));
    probe->input_count = inputs;
    return probe;
}

static kv_spec *add_rows(kv_plan *plan, const char *purpose, int64_t count, int64_t length) {
    return add_shape(plan, purpose, rows_shape(plan, count, length));
}

static void add_lengths(kv_plan *plan) {
    for (int64_t length = 1; length <= 5; length++)
        add_rows(plan, "short rows", all_patterns(plan), length);
    for (int64_t edge = 8; edge <= 1024; edge *= 2)
        for (int64_t length = edge - 1; length <= edge + 1; length++)
            add_rows(plan, "rows around a vector or block boundary", all_patterns(plan), length);
    add_rows(plan, "ragged rows", 4 * all_patterns(plan), 37);
    add_rows(plan, "ragged rows", 4 * all_patterns(plan), 100);
    add_rows(plan, "ragged rows", all_patterns(plan), 768);
    add_rows(plan, "long rows", all_patterns(plan), 2049);
    add_rows(plan, "long rows", 9, 4096);
    add_rows(plan, "long rows", all_patterns(plan), 4099);
    add_rows(plan, "long rows", 9, 8193);
    add_rows(plan, "rows past 16 bits", 5, 65539);
    add_rows(plan, "one row", 1, 1000);
    add_rows(plan, "many rows", 1024, 16);
    add_rows(plan, "row count past 16 bits", 65539, 2);
}

static void add_edges(kv_plan *plan) {
    add_rows(plan, "no rows", 0, 5);
    add_rows(plan, "empty rows", 3, 0);
    add_shape(plan, "0-d", (kv_shape){0});
    add_shape(plan, "vector", (kv_shape){1, {19}});
    add_shape(plan, "three axes", (kv_shape){3, {3, 5, 33}});
    add_shape(plan, "high rank", (kv_shape){8, {2, 1, 3, 2, 1, 2, 3, 5}});
}

/* Counts of equal terms, which stall a narrow accumulator, and sums that no order rounds. */
static void add_whole_numbers(kv_plan *plan) {
    static const int64_t lengths[] = {7, 33, 257, 1000, 4099, 70001};
    const kv_row_traits *traits = traits_of(plan);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        int64_t count = kv_max(kv_min(40000 / lengths[i], 16), 3);
        if (traits->degree == 1)
            kv_probe_whole_numbers(add_rows(plan, "small whole numbers", count, lengths[i]), -3, 3);
        if (traits->form != KV_ROWS_NORMALISED && lengths[i] < 10000)
            kv_probe_whole_numbers(add_rows(plan, "equal values", 2, lengths[i]), 1, 1);
    }
}

static void add_axes(kv_plan *plan) {
    static const struct {
        kv_shape shape;
        int axis;
    } cases[] = {{{3, {5, 7, 9}}, 0},     {{3, {5, 7, 9}}, 1},
                 {{3, {5, 7, 9}}, 2},     {{3, {8, 8, 8}}, -2},
                 {{3, {16, 16, 16}}, -3}, {{3, {4, 1, 33}}, 1},
                 {{3, {3, 33, 1}}, 1},    {{2, {33, 129}}, 0},
                 {{2, {1025, 33}}, 0},    {{2, {4099, 8}}, 0},
                 {{2, {3, 4099}}, 0},     {{2, {0, 5}}, 0},
                 {{1, {19}}, 0},          {{8, {2, 1, 3, 2, 7, 2, 1, 3}}, 4}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        kv_probe_param(add_shape(plan, "another axis", cases[i].shape), "axis", cases[i].axis);
}

static void add_params(kv_plan *plan) {
    static const struct {
        const char *name;
        double value;
    } cases[] = {
        {"correction", 0}, {"correction", 2}, {"eps", 1e-12}, {"eps", 1e-3}, {"eps", 0.25}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (kv_op_param_index(plan->job->op, cases[i].name) >= 0)
            for (int64_t length = 5; length <= 65; length += 60)
                kv_probe_param(add_rows(plan, "another parameter", all_patterns(plan), length),
                               cases[i].name, cases[i].value);
}

static void add_layouts(kv_plan *plan) {
    for (kv_arrangement layout = 0; layout < KV_ARRANGEMENT_END; layout++) {
        const kv_shape shape = {3, {3, 9, 37}};
        kv_probe_arrange_inputs(add_rows(plan, kv_input_purposes[layout], all_patterns(plan), 37),
                                layout);
        kv_probe_arrange_inputs(add_shape(plan, kv_input_purposes[layout], shape), layout);
        kv_probe_arrange_output(add_shape(plan, kv_output_purposes[layout], shape), layout);
        if (varies_axis(plan)) {
            kv_spec *probe = add_shape(plan, kv_input_purposes[layout], shape);
            kv_probe_param(probe, "axis", layout % 2);
            kv_probe_arrange_inputs(probe, layout);
            kv_probe_arrange_output(probe, layout);
        }
        if (plan->job->op->optional_inputs > 0)
            for (int turn = 0; turn < 2; turn++)
                kv_probe_arrange_inputs(add_rows(plan, kv_input_purposes[layout], 5, 65), layout);
    }
}

static void add_deep(kv_plan *plan) {
    add_rows(plan, "very long rows", 5, (1 << 22) + 3);
    add_rows(plan, "very many rows", (1 << 22) + 3, 3);
    add_rows(plan, "many long rows", 4099, 4099);
    kv_spec *probe = add_rows(plan, "input offsets past 2^31", 5, 37);
    kv_probe_spread(&probe->inputs[0], probe->inputs[0].shape);
    probe = add_rows(plan, "output offsets past 2^31", 5, 37);
    kv_probe_spread(&probe->output, kv_probe_output_shape(probe));
    if (varies_axis(plan)) {
        probe = add_shape(plan, "one row's offsets past 2^31", (kv_shape){2, {5, 37}});
        kv_probe_param(probe, "axis", 0);
        kv_probe_spread(&probe->inputs[0], probe->inputs[0].shape);
    }
}

void kv_plan_rows(kv_plan *plan) {
    if (traits_of(plan)->form == KV_ROWS_MULTIPLIED) {
        kv_plan_matmul(plan);
        return;
    }
    add_lengths(plan);
    add_edges(plan);
    add_whole_numbers(plan);
    add_params(plan);
    add_layouts(plan);
    if (varies_axis(plan))
        add_axes(plan);
    if (plan->job->plan == KV_DEEP_PLAN)
        add_deep(plan);
}
