/* matmul's probes. */
#include "daemon/judge/rows/probes.h"

typedef struct {
    int64_t rows, depth, columns;
} product;

static kv_spec *add_shapes(kv_plan *plan, const char *purpose, kv_shape a, kv_shape b) {
    kv_spec *probe = kv_plan_add(plan, purpose, a);
    kv_probe_shape(probe, 0, a);
    kv_probe_shape(probe, 1, b);
    probe->input_count = 2;
    return probe;
}

static kv_spec *add_product(kv_plan *plan, const char *purpose, product size) {
    return add_shapes(plan, purpose, (kv_shape){2, {size.rows, size.depth}},
                      (kv_shape){2, {size.depth, size.columns}});
}

/* Each dimension in turn is below, at and above a tile's edge. */
static void add_sizes(kv_plan *plan) {
    static const product small[] = {{1, 1, 1},   {2, 2, 2},   {3, 3, 3}, {1, 5, 1}, {17, 1, 17},
                                    {1, 33, 19}, {19, 33, 1}, {0, 4, 3}, {3, 0, 4}, {3, 4, 0}};
    static const product large[] = {{17, 513, 17}, {9, 1025, 9},  {5, 4099, 5}, {2, 65539, 2},
                                    {65539, 2, 1}, {1, 2, 65539}, {513, 9, 5},  {5, 9, 1025}};
    for (size_t i = 0; i < sizeof small / sizeof *small; i++)
        add_product(plan, "small or empty matrices", small[i]);
    for (int64_t edge = 4; edge <= 256; edge *= 2) {
        int64_t other = edge < 64 ? edge : 32;
        add_product(plan, "whole tiles", (product){edge, edge < 256 ? edge : 64, edge});
        add_product(plan, "ragged tiles", (product){edge + 1, other - 1, edge - 1});
        add_product(plan, "ragged tiles", (product){edge - 1, other, edge + 1});
        add_product(plan, "ragged depth", (product){other + 1, edge + 1, other});
        add_product(plan, "ragged depth", (product){other, edge - 1, other - 1});
    }
    for (size_t i = 0; i < sizeof large / sizeof *large; i++)
        add_product(plan, "one long dimension", large[i]);
}

static void add_batches(kv_plan *plan) {
    static const kv_shape cases[][2] = {{{1, {19}}, {1, {19}}},
                                        {{1, {19}}, {2, {19, 7}}},
                                        {{2, {7, 19}}, {1, {19}}},
                                        {{1, {9}}, {3, {3, 9, 5}}},
                                        {{3, {3, 5, 9}}, {1, {9}}},
                                        {{3, {3, 5, 9}}, {3, {3, 9, 7}}},
                                        {{3, {4, 16, 16}}, {3, {4, 16, 16}}},
                                        {{3, {3, 5, 9}}, {2, {9, 7}}},
                                        {{2, {5, 9}}, {3, {3, 9, 7}}},
                                        {{3, {1, 5, 9}}, {3, {3, 9, 7}}},
                                        {{4, {2, 1, 5, 9}}, {3, {3, 9, 7}}},
                                        {{3, {0, 5, 9}}, {3, {0, 9, 7}}},
                                        {{3, {257, 2, 3}}, {3, {257, 3, 2}}},
                                        {{8, {2, 1, 2, 1, 3, 1, 3, 5}}, {6, {1, 2, 3, 2, 5, 4}}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        add_shapes(plan, "vectors and batches", cases[i][0], cases[i][1]);
}

static void add_whole_numbers(kv_plan *plan) {
    static const product sizes[] = {{5, 7, 5}, {17, 33, 17}, {9, 257, 9}, {5, 4099, 5}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        kv_probe_whole_numbers(add_product(plan, "small whole numbers", sizes[i]), -3, 3);
    kv_probe_whole_numbers(add_product(plan, "equal values", (product){2, 4099, 2}), 1, 1);
}

static void add_layouts(kv_plan *plan) {
    const product size = {17, 35, 19};
    for (kv_arrangement layout = 0; layout < KV_ARRANGEMENT_END; layout++) {
        for (int k = 0; k < 2; k++) {
            kv_spec *probe = add_product(plan, kv_input_purposes[layout], size);
            kv_probe_arrange(&probe->inputs[k], probe->inputs[k].shape, layout);
        }
        kv_probe_arrange_output(add_product(plan, kv_output_purposes[layout], size), layout);
        kv_spec *probe = add_shapes(plan, kv_input_purposes[layout], (kv_shape){3, {3, 5, 9}},
                                    (kv_shape){3, {3, 9, 7}});
        kv_probe_arrange_inputs(probe, layout);
        kv_probe_arrange_output(probe, layout);
    }
}

static void add_deep(kv_plan *plan) {
    add_product(plan, "large matrices", (product){1024, 1024, 1024});
    add_product(plan, "large ragged matrices", (product){1027, 515, 1021});
    add_product(plan, "very long rows", (product){5, (1 << 20) + 3, 5});
    for (int k = 0; k < 2; k++) {
        kv_spec *probe = add_product(plan, "input offsets past 2^31", (product){5, 5, 7});
        kv_probe_spread(&probe->inputs[k], probe->inputs[k].shape);
    }
    kv_spec *probe = add_product(plan, "output offsets past 2^31", (product){5, 5, 7});
    kv_probe_spread(&probe->output, kv_probe_output_shape(probe));
}

void kv_plan_matmul(kv_plan *plan) {
    add_sizes(plan);
    add_batches(plan);
    add_whole_numbers(plan);
    add_layouts(plan);
    if (plan->job->plan == KV_DEEP_PLAN)
        add_deep(plan);
}
