/* An output that is an input's own memory gets what a separate one does. */
#include "tests/unit/builtin/fixture.h"

#include <string.h>

typedef kv_view tensor_maker(kv_dtype dtype, kv_shape shape);

static size_t bytes_of(const kv_view *view) {
    return (size_t)view->layout.storage * kv_dtypes[view->dtype].size;
}

/* Tries the output on each input in turn. They all have one layout. */
static void check_in_place(const char *op, int input_count, tensor_maker *make, kv_dtype dtype,
                           kv_shape shape) {
    kv_view inputs[3], expected = make(dtype, shape), shared = make(dtype, shape);
    kernel_call call = {op, .output = &expected,
                        .params = {{"axis", -1, -1}, {"eps", 1, 1}, {"descending", 1, 1}}};
    for (int i = 0; i < input_count; i++) {
        inputs[i] = make(dtype, shape);
        fill_with_whole_numbers(&inputs[i], 1, 4);
        call.inputs[i] = &inputs[i];
    }
    FOR_EACH_ISA(isa) {
        run_kernel(isa, call);
        for (int i = 0; i < input_count; i++) {
            kernel_call aliased = call;
            aliased.output = aliased.inputs[i] = &shared;
            memcpy(shared.storage, inputs[i].storage, bytes_of(&shared));
            run_kernel(isa, aliased);
            cr_assert(memcmp(shared.storage, expected.storage, bytes_of(&shared)) == 0,
                      "%s in %s over input %d of %s on %s", op, kv_dtypes[dtype].name, i,
                      kv_shape_format(&shape).text, isa->name);
        }
    }
}

static const struct {
    const char *name;
    int input_count;
    bool takes_integers;
} ops[] = {{"neg", 1, true},      {"cast", 1, true},         {"sub", 2, true},
           {"pow", 2, true},      {"cumsum", 1, true},       {"sort", 1, true},
           {"softmax", 1, false}, {"log_softmax", 1, false}, {"layer_norm", 1, false},
           {"rms_norm", 1, false}};

static void check_every_op(tensor_maker *make, kv_dtype dtype, kv_shape shape) {
    for (int op = 0; op < COUNT_OF(ops); op++)
        if (kv_dtypes[dtype].is_float || ops[op].takes_integers)
            check_in_place(ops[op].name, ops[op].input_count, make, dtype, shape);
}

Test(in_place, whatever_the_layout_and_length) {
    const kv_dtype dtypes[] = {KV_FLOAT64, KV_FLOAT32, KV_FLOAT16, KV_INT32};
    const kv_shape shapes[] = {{3, {2, 3, 5}}, {3, {1, 3, 64}}, {3, {1, 2, 4133}}};
    for (int d = 0; d < COUNT_OF(dtypes); d++)
        for (int s = 0; s < COUNT_OF(shapes); s++) {
            check_every_op(new_packed, dtypes[d], shapes[s]);
            check_every_op(new_scattered, dtypes[d], shapes[s]);
            check_every_op(new_transposed, dtypes[d], shapes[s]);
        }
}

Test(in_place, across_parts) {
    check_every_op(new_packed, KV_FLOAT32, (kv_shape){2, {700, 97}});
}

Test(in_place, over_the_weight_or_bias_of_a_single_row) {
    check_in_place("layer_norm", 3, new_packed, KV_FLOAT32, (kv_shape){1, {4133}});
    check_in_place("rms_norm", 2, new_packed, KV_FLOAT64, (kv_shape){1, {64}});
}
