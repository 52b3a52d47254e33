/* The inexact functions against libm's long double ones. Each limit is the kernel's own, which is
 * at or below the default tolerance's and has no absolute floor. */
#include "tests/unit/builtin/fixture.h"

#include "kernels/tensor/convert.h"

#include <math.h>
#include <string.h>

enum { POINTS = 4099 };

typedef struct {
    const char *op;
    long double (*unary)(long double);
    long double (*binary)(long double, long double);
    double ulp;
    keval_param params[2];
} function;

static long double rsqrt_of(long double x) {
    return 1 / sqrtl(x);
}

static long double sigmoid(long double x) {
    return 1 / (1 + expl(-x));
}

static long double gated(long double x, long double gate) {
    return gate == 0 ? 0 : x * gate;
}

static long double silu(long double x) {
    return gated(x, sigmoid(x));
}

static long double gelu(long double x) {
    return gated(x, erfcl(-x * M_SQRT1_2l) / 2);
}

static long double softplus(long double x) {
    return x > 20 ? x : log1pl(expl(x));
}

static long double gentle_softplus(long double x) {
    return softplus(x * 0.7) / 0.7;
}

static long double mish(long double x) {
    return gated(x, tanhl(softplus(x)));
}

static long double elu(long double x) {
    return x > 0 ? x : expm1l(x);
}

static const function functions[] = {
    {"rsqrt", rsqrt_of, .ulp = 1.5},
    {"exp", expl, .ulp = 1.5},
    {"exp2", exp2l, .ulp = 1.5},
    {"expm1", expm1l, .ulp = 2.5},
    {"log", logl, .ulp = 1.5},
    {"log2", log2l, .ulp = 2},
    {"log10", log10l, .ulp = 2.5},
    {"log1p", log1pl, .ulp = 1.5},
    {"sin", sinl, .ulp = 3.5},
    {"cos", cosl, .ulp = 3.5},
    {"tan", tanl, .ulp = 4},
    {"asin", asinl, .ulp = 3.5},
    {"acos", acosl, .ulp = 3.5},
    {"atan", atanl, .ulp = 3.5},
    {"sinh", sinhl, .ulp = 3},
    {"cosh", coshl, .ulp = 2},
    {"tanh", tanhl, .ulp = 3.5},
    {"erf", erfl, .ulp = 3.5},
    {"erfc", erfcl, .ulp = 7},
    {"sigmoid", sigmoid, .ulp = 3},
    {"silu", silu, .ulp = 4},
    {"gelu", gelu, .ulp = 9},
    {"mish", mish, .ulp = 6},
    {"elu", elu, .ulp = 2, .params = {{"alpha", 1, 1}}},
    {"softplus", softplus, .ulp = 3, .params = {{"beta", 1, 1}, {"threshold", 20, 20}}},
    {"softplus", gentle_softplus, .ulp = 5, .params = {{"beta", 0.7, 0}, {"threshold", 20, 20}}},
    {"atan2", .binary = atan2l, .ulp = 3.5},
    {"pow", .binary = powl, .ulp = 8},
};

/* Any bits, everyday values, and the edges: where e^x overflows and where it turns subnormal. */
static kv_view new_arguments(kv_dtype dtype, int special_period) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    const double specials[] = {
        0, 1, 2, 0.5, 3, INFINITY, NAN, traits->max_finite, traits->min_subnormal};
    const double spans[] = {1, 4, 12, 40, -log(traits->min_subnormal) + 8};
    kv_view view = new_vector(dtype, POINTS);
    fill_with_bits(&view);
    for (int i = 0; i < POINTS; i++) {
        double sign = random_bits() & 1 ? 1 : -1;
        uint64_t kind = random_bits() % 8;
        if (i < 8 * COUNT_OF(specials) * COUNT_OF(specials))
            set_real(&view, i, sign * specials[i / special_period % COUNT_OF(specials)]);
        else if (kind < COUNT_OF(spans))
            set_real(&view, i, sign * random_between(0, spans[kind]));
        else if (kind == COUNT_OF(spans))
            set_real(&view, i, sign * (log(traits->max_finite) + random_between(-1, 1)));
    }
    return view;
}

static double ulp_error(kv_dtype dtype, double actual, long double exact) {
    double expected = kv_round_to(dtype, (double)exact);
    if (isfinite(actual) && isfinite(expected))
        return (double)(fabsl(actual - exact) / kv_ulp(dtype, (double)exact));
    return same_value(actual, expected) ? 0 : INFINITY;
}

static void run_function(const kv_builtin_isa *isa, const function *f, const kv_view *x,
                         const kv_view *y, const kv_view *out) {
    run_kernel(isa,
               (kernel_call){
                   f->op, {x, f->unary ? NULL : y}, out, .params = {f->params[0], f->params[1]}});
}

static void check_function(const function *f, const kv_view *x, const kv_view *y) {
    static long double exact[POINTS];
    for (int i = 0; i < POINTS; i++)
        exact[i] = f->unary ? f->unary(get_real(x, i)) : f->binary(get_real(x, i), get_real(y, i));
    kv_view out = new_vector(x->dtype, POINTS);
    FOR_EACH_ISA(isa) {
        run_function(isa, f, x, y, &out);
        double worst = 0;
        int at = 0;
        for (int i = 0; i < POINTS; i++) {
            double error = ulp_error(x->dtype, get_real(&out, i), exact[i]);
            at = error > worst ? i : at;
            worst = fmax(error, worst);
        }
        cr_expect(worst <= f->ulp, "%s %s on %s: %.2f ULP at %a, %a", f->op,
                  kv_dtypes[x->dtype].name, isa->name, worst, get_real(x, at), get_real(y, at));
    }
}

static void check_dtype(kv_dtype dtype) {
    kv_view x = new_arguments(dtype, 1), y = new_arguments(dtype, 9);
    for (int f = 0; f < COUNT_OF(functions); f++)
        check_function(&functions[f], &x, &y);
}

Test(accuracy, float32) {
    check_dtype(KV_FLOAT32);
}

Test(accuracy, float64) {
    check_dtype(KV_FLOAT64);
}

static const function *function_named(const char *op) {
    const function *f = functions;
    while (strcmp(f->op, op) != 0)
        f++;
    return f;
}

/* Most floats near a multiple of pi / 2 are no nearer than 2^-24 or so. These are far nearer. */
Test(accuracy, large_angles_keep_their_digits) {
    const double hard[] = {0x1.f37c8ap+95, 0x1.47d0fep+34, 0x1.f9cbe2p+7, 0x1.32ede2p+85};
    kv_view x = new_vector(KV_FLOAT32, POINTS);
    for (int i = 0; i < POINTS; i++)
        set_real(&x, i,
                 i % 2 ? round(exp2(random_between(5, 24))) * M_PI_2
                       : ldexp(hard[i / 2 % COUNT_OF(hard)], i / 8 % 4));
    check_function(function_named("sin"), &x, &x);
    check_function(function_named("cos"), &x, &x);
    check_function(function_named("tan"), &x, &x);
}

/* A vector of everyday values takes a shorter path than one that holds anything else. */
Test(accuracy, neighbours_change_no_result) {
    for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_FLOAT32; dtype++) {
        kv_view plain = new_vector(dtype, POINTS), mixed = new_arguments(dtype, 1);
        kv_view alone = new_vector(dtype, POINTS), among = new_vector(dtype, POINTS);
        for (int i = 0; i < POINTS; i++) {
            set_real(&plain, i, random_between(i < POINTS / 2 ? -4 : 0, 4));
            if (i % 2)
                set_real(&mixed, i, get_real(&plain, i));
        }
        for (const function *f = functions; f < functions + COUNT_OF(functions); f++)
            FOR_EACH_ISA(isa) {
                run_function(isa, f, &plain, &plain, &alone);
                run_function(isa, f, &mixed, &mixed, &among);
                int differences = 0;
                for (int i = 1; i < POINTS; i += 2)
                    differences += !same_value(get_real(&alone, i), get_real(&among, i));
                cr_expect_eq(differences, 0, "%s %s on %s", f->op, kv_dtypes[dtype].name,
                             isa->name);
            }
    }
}

Test(accuracy, pow_overflows_no_sooner_than_it_must) {
    kv_view x = new_vector(KV_FLOAT64, POINTS), y = new_vector(KV_FLOAT64, POINTS);
    for (int i = 0; i < POINTS; i++) {
        set_real(&y, i, floor(random_between(2, 40)));
        set_real(&x, i,
                 (i % 2 ? -1 : 1) * exp2((1024 + random_between(-1e-6, 1e-6)) / get_real(&y, i)));
    }
    check_function(function_named("pow"), &x, &y);
}
