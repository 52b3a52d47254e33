/* Calls whose tensors differ in dtype. The matrix product's are in test_drivers.c. */
#include "tests/unit/builtin/fixture.h"

#include "kernels/tensor/promotion.h"

#include <math.h>

enum { LENGTH = 549 /* more than a block, with a tail */ };

static kv_view new_operand(kv_dtype dtype, int rank) {
    kv_view view = new_packed(dtype, (kv_shape){rank, {LENGTH}});
    fill_with_bits(&view);
    for (int64_t i = 0; i < elements_of(&view) && kv_dtypes[dtype].is_float; i += 2)
        set_real(&view, i, random_between(-200, 200));
    return view;
}

static kv_view converted(const kv_view *view, kv_dtype dtype) {
    kv_view copy = new_packed(dtype, view->layout.shape);
    for (int64_t i = 0; i < elements_of(view); i++)
        kv_number_store(dtype, kv_view_get(view, i), kv_view_element(&copy, i));
    return copy;
}

/* The op must give what it does for operands that were converted beforehand, or refuse both. */
static void check_promoted(const char *op, const kv_view *given, const kv_view *alike,
                           kv_dtype output) {
    kv_view out = new_vector(output, LENGTH), expected = new_vector(output, LENGTH);
    kernel_call mixed = {op, {given, given + 1}, .output = &out};
    kernel_call plain = {op, {alike, alike + 1}, .output = &expected};
    FOR_EACH_ISA(isa) {
        bool is_offered = try_kernel(isa, plain);
        cr_assert_eq(try_kernel(isa, mixed), is_offered);
        for (int64_t i = 0; i < LENGTH && is_offered; i++)
            check_number(&out, i, kv_view_get(&expected, i));
    }
}

static void check_where(const kv_view *given, const kv_view *alike) {
    kv_view condition = new_operand(KV_BOOL, 1), out = new_vector(alike->dtype, LENGTH);
    FOR_EACH_ISA(isa) {
        run_kernel(isa, (kernel_call){"where", {&condition, given, given + 1}, .output = &out});
        for (int64_t i = 0; i < LENGTH; i++) {
            const kv_view *chosen = get_real(&condition, i) != 0 ? alike : alike + 1;
            check_number(&out, i, kv_view_get(chosen, i % elements_of(chosen)));
        }
    }
}

static void check_pair(kv_view a, kv_view b) {
    kv_dtype common =
        kv_dtype_promote_operands(a.dtype, a.layout.shape.rank, b.dtype, b.layout.shape.rank);
    if (common == KV_NO_DTYPE || KV_FLOAT8S >> common & 1) {
        kv_view out = new_vector(KV_BOOL, LENGTH);
        cr_assert_not(
            try_kernel(kv_builtin_isa_at(0), (kernel_call){"lt", {&a, &b}, .output = &out}));
        return;
    }
    kv_view given[] = {a, b}, alike[] = {converted(&a, common), converted(&b, common)};
    check_where(given, alike);
    check_promoted("sub", given, alike, common);
    check_promoted("copysign", given, alike, common);
    check_promoted("lt", given, alike, KV_BOOL);
    check_promoted("true_divide", given, alike, kv_dtypes[common].is_float ? common : KV_FLOAT32);
}

Test(mixed, binary_ops_convert_each_operand_once) {
    for (kv_dtype a = KV_FLOAT64; a < KV_DTYPE_END; a++)
        for (kv_dtype b = KV_FLOAT64; b < KV_DTYPE_END; b++) {
            check_pair(new_operand(a, 1), new_operand(b, 1));
            check_pair(new_operand(a, 1), new_operand(b, 0));
        }
}

Test(mixed, integer_sums_wrap_to_their_output) {
    enum { COUNT = 4133 };
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        for (int o = 0; o < 3 && KV_INTEGERS >> dtype & 1; o++) {
            kv_dtype output = (kv_dtype[]){KV_INT64, KV_INT32, dtype}[o];
            kv_view in = new_vector(dtype, COUNT), running = new_vector(output, COUNT);
            kv_view total = new_packed(output, (kv_shape){0});
            fill_with_bits(&in);
            FOR_EACH_ISA(isa) {
                run_kernel(isa, (kernel_call){"sum", {&in}, &total, .params = {{"axis", 0, 0}}});
                run_kernel(isa,
                           (kernel_call){"cumsum", {&in}, &running, .params = {{"axis", 0, 0}}});
                uint64_t sum = 0;
                for (int64_t i = 0; i < COUNT; i++) {
                    sum += (uint64_t)kv_number_widened(kv_view_get(&in, i));
                    check_number(&running, i, kv_number_unsigned(sum));
                }
                check_number(&total, 0, kv_number_unsigned(sum));
            }
        }
}

static kv_view run_into_float32(const kv_builtin_isa *isa, const char *op, const kv_view *in,
                                int rank) {
    kv_view out = new_packed(KV_FLOAT32, (kv_shape){rank, {elements_of(in)}});
    run_kernel(isa,
               (kernel_call){op, {in}, &out, .params = {{"axis", 0, 0}, {"correction", 1, 1}}});
    return out;
}

/* Whole numbers keep the sums exact, and soon take them past what 16 bits hold. */
static void check_into_float32(const kv_builtin_isa *isa, const kv_view *in) {
    kv_view sum = run_into_float32(isa, "sum", in, 0), mean = run_into_float32(isa, "mean", in, 0);
    kv_view var = run_into_float32(isa, "var", in, 0);
    kv_view running = run_into_float32(isa, "cumsum", in, 1);
    kv_view shares = run_into_float32(isa, "softmax", in, 1);
    kv_view logs = run_into_float32(isa, "log_softmax", in, 1);
    double n = (double)elements_of(in), total = 0, squares = 0, exponentials = 0;
    for (int64_t i = 0; i < elements_of(in); i++) {
        total += get_real(in, i);
        squares += get_real(in, i) * get_real(in, i);
        exponentials += exp(get_real(in, i));
        check_value(&running, i, total);
    }
    check_value(&sum, 0, total);
    check_value(&mean, 0, total / n);
    check_value(&var, 0, (n * squares - total * total) / (n * (n - 1)));
    for (int64_t i = 0; i < elements_of(in); i++) {
        double share = exp(get_real(in, i)) / exponentials;
        check_near(&shares, i, share, 4, share);
        check_near(&logs, i, log(share), 4, log(share));
    }
}

Test(mixed, rows_of_16_bit_floats_keep_float32_precision) {
    for (kv_dtype dtype = KV_FLOAT16; dtype <= KV_BFLOAT16; dtype++)
        for (int64_t length = 77; length < 5000; length *= 53) {
            kv_view in = new_vector(dtype, length);
            fill_with_whole_numbers(&in, 10, 30);
            FOR_EACH_ISA(isa)
            check_into_float32(isa, &in);
        }
}

Test(mixed, declines_dtypes_that_share_no_lanes) {
    kv_view halves = new_vector(KV_FLOAT16, 4), doubles = new_vector(KV_FLOAT64, 4);
    kv_view bytes = new_vector(KV_INT8, 4), one = new_packed(KV_FLOAT32, (kv_shape){0});
    const kernel_call calls[] = {
        {"matmul", {&halves, &bytes}, .output = &one},
        {"matmul", {&bytes, &bytes}, .output = &one},
        {"sum", {&bytes}, &one, .params = {{"axis", 0, 0}}},
        {"sum", {&doubles}, &one, .params = {{"axis", 0, 0}}},
        {"argmax", {&halves}, &one, .params = {{"axis", 0, 0}}},
        {"softmax", {&halves}, &doubles, .params = {{"axis", 0, 0}}},
        {"rms_norm", {&halves, &doubles}, &halves, .params = {{"eps", 0, 0}}},
    };
    for (int c = 0; c < COUNT_OF(calls); c++)
        cr_assert_not(try_kernel(kv_builtin_isa_at(0), calls[c]), "call %d", c);
}
