/* An op down columns that lie side by side gives what it does on a copy that must be walked by
 * rows. The values are small whole numbers, whose sums are exact in any order. */
#include "tests/unit/builtin/fixture.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    int output_count;
    bool keeps_axis, takes_integers, is_exact;
} column_op;

static const column_op ops[] = {
    {"sum", 1, false, true, true},      {"mean", 1, false, false, true},
    {"amax", 1, false, true, true},     {"amin", 1, false, true, true},
    {"aminmax", 2, false, true, true},  {"var_mean", 2, false, false, false},
    {"var", 1, false, false, false},    {"cumsum", 1, true, true, true},
    {"softmax", 1, true, false, false}, {"log_softmax", 1, true, false, false}};

/* Some columns get a NaN or an infinity. uint64 wraps the negative values past int64's. */
static void fill(const kv_view *x, const kv_view *copy) {
    const double specials[] = {NAN, INFINITY, -INFINITY};
    for (int64_t i = 0; i < elements_of(x); i++) {
        set_integer(x, i, (int64_t)(random_bits() % 19) - 9);
        if (kv_dtypes[x->dtype].is_float && random_bits() % 128 == 0)
            set_real(x, i, specials[random_bits() % 3]);
        memcpy(kv_view_element(copy, i), kv_view_element(x, i), kv_dtypes[x->dtype].size);
    }
}

static void run_op(const kv_builtin_isa *isa, const column_op *op, const kv_view *x, int axis,
                   const kv_view *outputs) {
    run_kernel(isa, (kernel_call){op->name,
                                  {x},
                                  outputs,
                                  {{"axis", axis, axis}, {"correction", 0.5, 0}},
                                  .later_outputs = {op->output_count > 1 ? outputs + 1 : NULL}});
}

static void check_same(const column_op *op, const kv_view *actual, const kv_view *expected) {
    for (int64_t i = 0; i < elements_of(actual); i++) {
        kv_number value = kv_view_get(expected, i);
        if (op->is_exact || !isfinite(value.real))
            check_number(actual, i, value);
        else
            check_near(actual, i, value.real, 8, fabs(value.real) + (op->keeps_axis ? 1 : 0));
    }
}

static void check_op(const column_op *op, const kv_view *x, const kv_view *copy, int axis) {
    kv_shape shape = {0};
    for (int i = 0; i < x->layout.shape.rank; i++)
        if (i != axis || op->keeps_axis)
            shape.extents[shape.rank++] = x->layout.shape.extents[i];
    kv_view expected[] = {new_packed(x->dtype, shape), new_packed(x->dtype, shape)};
    kv_view actual[] = {new_packed(x->dtype, shape), new_scattered(x->dtype, shape)};
    run_op(kv_builtin_isa_at(0), op, copy, axis, expected);
    FOR_EACH_ISA(isa) {
        for (int k = 0; k < op->output_count; k++)
            fill_with_bits(&actual[k]);
        run_op(isa, op, x, axis, actual);
        for (int k = 0; k < op->output_count; k++)
            check_same(op, &actual[k], &expected[k]);
    }
    check_gaps(&actual[1]);
}

static void check_every_op(kv_view x, int axis) {
    kv_view copy = new_scattered(x.dtype, x.layout.shape);
    fill(&x, &copy);
    for (int op = 0; op < COUNT_OF(ops); op++)
        if (kv_dtypes[x.dtype].is_float || ops[op].takes_integers)
            check_op(&ops[op], &x, &copy, axis);
}

Test(columns, in_every_kind_of_lane) {
    const kv_dtype dtypes[] = {KV_FLOAT64, KV_FLOAT32, KV_FLOAT16, KV_BFLOAT16,
                               KV_INT64,   KV_INT16,   KV_UINT32,  KV_UINT64};
    for (int d = 0; d < COUNT_OF(dtypes); d++) {
        check_every_op(new_packed(dtypes[d], (kv_shape){2, {1, 32}}), 0);
        check_every_op(new_packed(dtypes[d], (kv_shape){4, {2, 7, 3, 15}}), 1);
        check_every_op(new_packed(dtypes[d], (kv_shape){2, {3, 1024 + 77}}), 0);
    }
}

Test(columns, across_parts) {
    check_every_op(new_packed(KV_FLOAT32, (kv_shape){3, {2, 33, 1024 + 1}}), 1);
}

Test(columns, of_transposed_and_padded_tensors) {
    const kv_shape shape = {3, {2, 40, 35}}, tile = {3, {2, 48, 64}};
    for (int axis = 0; axis < shape.rank; axis++) {
        check_every_op(new_transposed(KV_FLOAT32, shape), axis);
        check_every_op(new_tensor(KV_FLOAT32, kv_layout_tile(&shape, &tile)), axis);
    }
}

Test(columns, in_place) {
    const kv_shape shape = {2, {5, 1024 + 77}};
    for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_FLOAT16; dtype++)
        for (const column_op *op = ops; op < ops + COUNT_OF(ops); op++) {
            if (!op->keeps_axis)
                continue;
            kv_view x = new_packed(dtype, shape), copy = new_scattered(dtype, shape);
            fill(&x, &copy);
            run_op(kv_builtin_isa_at(0), op, &x, 0, &x);
            run_op(kv_builtin_isa_at(0), op, &copy, 0, &copy);
            check_same(op, &x, &copy);
        }
}

/* Each sum is 0, but its first half is too large for a float. */
Test(columns, and_rows_of_bfloat16_sum_past_float32s_range) {
    enum { SIDE = 256 };
    kv_view x = new_packed(KV_BFLOAT16, (kv_shape){2, {SIDE, SIDE}});
    kv_view sums = new_vector(KV_BFLOAT16, SIDE);
    for (int i = 0; i < SIDE * SIDE; i++)
        set_real(&x, i, (i / SIDE < SIDE / 2) == (i % SIDE < SIDE / 2) ? 0x1p127 : -0x1p127);
    for (int axis = 0; axis < 2; axis++)
        FOR_EACH_ISA(isa) {
            run_op(isa, &ops[0], &x, axis, &sums);
            for (int i = 0; i < SIDE; i++)
                check_value(&sums, i, 0);
        }
}
