/* Holds each screen, and each exact reference, to the op's definition in MPFR. */
#include "daemon/base/memory.h"
#include "daemon/ops/rows/pair.h"
#include "kernels/tensor/convert.h"
#include "tests/unit/rows/textbook.h"

#include <criterion/criterion.h>
#include <float.h>

static const char *const float_ops[] = {"sum",        "mean",     "amax",    "amin",
                                        "var",        "cumsum",   "softmax", "log_softmax",
                                        "layer_norm", "rms_norm", "matmul"};
enum { FLOAT_OPS = sizeof float_ops / sizeof *float_ops };

typedef struct {
    kv_reference_sink sink;
    const test_case *job;
    int64_t every;    /* outputs between those checked */
    bool wants_sharp; /* the doubt must be negligible too */
    uint8_t *visits;
} checker;

static double distance(const mpfr_t exact, kv_pair value) {
    MPFR_DECL_INIT(difference, TEXTBOOK_BITS);
    mpfr_sub_d(difference, exact, value.high, MPFR_RNDN);
    mpfr_sub_d(difference, difference, value.low, MPFR_RNDN);
    return fabs(mpfr_get_d(difference, MPFR_RNDZ));
}

static bool same_special(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static double at(const double *values, int64_t i) {
    return values ? values[i] : 0;
}

static void check_element(const checker *self, const kv_reference_block *block, int64_t i) {
    const kv_spec *spec = &self->job->spec;
    int64_t index = block->first + i * block->step;
    MPFR_DECL_INIT(textbook, TEXTBOOK_BITS);
    MPFR_DECL_INIT(exact, KV_EXACT_BITS);
    textbook_result(self->job, index, textbook);
    const kv_reference *reference = kv_reference_of(&self->job->comparison);
    if (reference->exact)
        reference->exact(&self->job->comparison.operands, index, NULL, exact);
    else
        mpfr_set_d(exact, block->high[i], MPFR_RNDN);
    double wanted = mpfr_get_d(textbook, MPFR_RNDN), low = at(block->low, i);
    double doubt = at(block->doubt, i), bound = at(block->bound, i);
    bool right =
        same_special(wanted, block->high[i]) && same_special(wanted, mpfr_get_d(exact, MPFR_RNDN));
    if (isfinite(wanted)) {
        double slack = 0x1p-180 * fabs(wanted);
        double negligible = fmax(kv_ulp(spec->dtype, wanted), bound) / 64;
        right = distance(textbook, (kv_pair){block->high[i], low}) <= doubt + slack &&
                (!self->wants_sharp || doubt <= negligible + 0x1p-1060) && bound >= 0;
        mpfr_sub(textbook, textbook, exact, MPFR_RNDN);
        right = right && distance(textbook, kv_pair_of(0)) <= 0x1p-85 * fabs(wanted);
    }
    if (!right)
        cr_assert_fail("%s %s %s at %ld: screened %a + %a, doubt %a, bound %a; exact %a; wanted %a",
                       spec->op->name, kv_dtypes[spec->dtype].name,
                       kv_shape_format(&spec->inputs[0].shape).text, (long)index, block->high[i],
                       low, doubt, bound, mpfr_get_d(exact, MPFR_RNDN), wanted);
}

static bool check_block(kv_reference_sink *sink, const kv_reference_block *block) {
    const checker *self = (const checker *)sink;
    for (int64_t i = 0; i < block->count; i++) {
        int64_t index = block->first + i * block->step;
        self->visits[index]++;
        if (index % self->every == 0)
            check_element(self, block, i);
    }
    return true;
}

static void screen_case(const test_case *job, kv_reference_sink *sink) {
    const kv_reference *op = kv_reference_of(&job->comparison);
    for (int64_t chunk = 0; chunk < op->count_chunks(&job->comparison.operands); chunk++)
        op->read(&job->comparison.operands, chunk, sink);
}

/* Checks about `samples` outputs, and that each is given once. */
static void check(kv_spec spec, int64_t samples, bool wants_sharp) {
    test_case job;
    case_open(&job, spec);
    int64_t outputs = kv_shape_elements(&job.spec.outputs->shape), once = 0;
    checker self = {
        {check_block}, &job, outputs / samples | 1, wants_sharp, kv_allocate((size_t)outputs, 1)};
    screen_case(&job, &self.sink);
    for (int64_t index = 0; index < outputs; index++)
        once += self.visits[index] == 1;
    cr_assert_eq(once, outputs);
    free(self.visits);
    case_close(&job);
}

Test(references, agree_with_mpfr_on_every_pattern) {
    static const int64_t lengths[] = {1, 2, 7, 70};
    for (int op = 0; op < FLOAT_OPS; op++)
        for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BFLOAT16; dtype++)
            for (int i = 0; i < 4; i++)
                check(row_spec(float_ops[op], dtype, (kv_shape){2, {29, lengths[i]}}, 4 * op + i),
                      100, true);
}

Test(references, agree_with_mpfr_across_blocks_windows_and_chunks) {
    for (int op = 0; op < FLOAT_OPS; op++)
        for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_FLOAT32; dtype++) {
            check(row_spec(float_ops[op], dtype, (kv_shape){3, {2, 67, 1031}}, 1), 9, true);
            check(row_spec(float_ops[op], dtype, (kv_shape){2, {3, 33001}}, 2), 2, true);
        }
}

Test(references, agree_with_mpfr_along_any_axis_and_layout) {
    for (int op = 0; op < FLOAT_OPS; op++)
        for (int axis = -3; axis < 3; axis++) {
            kv_spec spec = row_spec(float_ops[op], KV_FLOAT32, (kv_shape){3, {4, 5, 6}}, 3);
            spec.inputs[0].has_strides = true;
            spec.inputs[0].strides = (kv_shape){3, {2, 70, 10}};
            spec.inputs[0].offset = 3;
            spec.param_given[0] = kv_op_param_index(spec.op, "axis") == 0;
            spec.params[0] = kv_number_integer(axis);
            check(spec, 120, true);
        }
}

typedef struct {
    kv_reference_sink sink;
    double (*seen)[3]; /* each element's value, doubt and bound */
} recorder;

static bool record(kv_reference_sink *sink, const kv_reference_block *block) {
    for (int64_t i = 0; i < block->count; i++) {
        double *seen = ((recorder *)sink)->seen[block->first + i * block->step];
        seen[0] = block->integers ? (double)block->integers[i] : block->high[i];
        seen[1] = at(block->doubt, i);
        seen[2] = at(block->bound, i);
    }
    return true;
}

/* The first chunk, with each input either packed or transposed. */
static void compare_screens(kv_dtype dtype, kv_tolerance tolerance, int transposed) {
    enum { SIDE = 70, LENGTH = 1100, MATRICES = 26, CELLS = SIDE * SIDE };
    kv_spec spec = row_spec("matmul", dtype, (kv_shape){3, {MATRICES, SIDE, LENGTH}}, 6);
    spec.tolerance = tolerance;
    for (int k = 0; k < 2; k++) { /* one matrix stands for all, which spares drawing them */
        spec.inputs[k].has_strides = true;
        spec.inputs[k].strides = transposed == k ? (kv_shape){3, {0, 1, k ? LENGTH : SIDE}}
                                                 : (kv_shape){3, {0, k ? SIDE : LENGTH, 1}};
    }
    test_case job;
    case_open(&job, spec);
    const kv_reference *reference = kv_reference_of(&job.comparison);
    recorder full = {{record}, kv_allocate(CELLS, sizeof *full.seen)},
             quick = {{record}, kv_allocate(CELLS, sizeof *full.seen)};
    reference->read(&job.comparison.operands, 0, &full.sink);
    cr_assert(reference->read_quickly(&job.comparison.operands, 0, &quick.sink));
    int close = 0;
    for (int i = 0; i < CELLS; i++) {
        const double *a = full.seen[i], *b = quick.seen[i];
        if (!(same_special(a[0], b[0]) || fabs(a[0] - b[0]) <= a[1] + b[1]) || !(b[2] <= a[2]))
            cr_assert_fail("%s at %d: %a within %a, and quickly %a within %a",
                           kv_dtypes[dtype].name, i, a[0], a[2], b[0], b[2]);
        close += b[2] >= a[2] / 2;
    }
    cr_assert_gt(close, CELLS * 0.9, "%s: %d", kv_dtypes[dtype].name, close);
    free(full.seen);
    free(quick.seen);
    case_close(&job);
}

Test(references, the_quick_matmul_has_the_same_values_and_no_wider_bounds) {
    compare_screens(KV_FLOAT32, (kv_tolerance){0}, -1);
    compare_screens(KV_FLOAT32, (kv_tolerance){.compute = KV_COMPUTE_FAST}, 0);
    compare_screens(KV_FLOAT16, (kv_tolerance){0}, 1);
    compare_screens(KV_BFLOAT16, (kv_tolerance){0}, -1);
    compare_screens(KV_INT8, (kv_tolerance){0}, -1);
}

Test(references, stay_honest_at_the_ends_of_a_double) {
    static const double rows[][5] = {
        {1e308, 1e308, -1e308, -1.5e308, 3}, {1e-310, -3e-320, 5e-324, 2e-308, 0},
        {1e300, 1e-300, -1e300, 1, 1e-30},   {1e-200, 3e-200, -2e-200, 7e-201, 1e-210},
        {0, -700, -720, -744.5, -746},       {0, -730, -800, -3000, -1e300},
        {1e16, 1, -1e16, 0x1p-60, 0x1p-130}, {1, 1, 1, 1, 1 + DBL_EPSILON}};
    for (int op = 0; op < FLOAT_OPS; op++)
        for (size_t row = 0; row < sizeof rows / sizeof *rows; row++)
            for (int no_eps = 0; no_eps < 2; no_eps++) {
                kv_spec spec = row_spec(float_ops[op], KV_FLOAT64, (kv_shape){2, {2, 5}}, 4);
                kv_number values[5];
                for (int i = 0; i < 5; i++)
                    values[i] = kv_number_real(rows[row][i]);
                for (int k = 0; k < spec.op->signature->inputs.required; k++)
                    kv_fill_values(&spec.inputs[k], values, 5);
                spec.param_given[0] = no_eps && kv_op_param_index(spec.op, "eps") == 0;
                check(spec, 10, false);
            }
}

typedef struct {
    kv_reference_sink sink;
    int64_t taken;
} quitter;

static bool quit(kv_reference_sink *sink, const kv_reference_block *block) {
    (void)block;
    ((quitter *)sink)->taken++;
    return false;
}

Test(references, stop_inside_a_long_row) {
    for (int op = 0; op < FLOAT_OPS; op++) {
        test_case job;
        case_open(&job, row_spec(float_ops[op], KV_FLOAT32, (kv_shape){1, {200000}}, 5));
        quitter self = {{quit}, 0};
        screen_case(&job, &self.sink);
        cr_assert_eq(self.taken, 1, "%s", float_ops[op]);
        case_close(&job);
    }
}

Test(pairs, exp_and_log1p_are_as_good_as_stated) {
    MPFR_DECL_INIT(exact, KV_EXACT_BITS);
    double worst_exp = 0, worst_log = 0;
    for (int i = 0; i < 20000; i++) {
        double size = ldexp(1 + fmod(i * M_SQRT2, 1), 8 - i % 45);
        kv_pair x = {size, ldexp(size, -55)}, y = kv_pair_scale(x, -1);
        mpfr_set_d(exact, y.high, MPFR_RNDN);
        mpfr_add_d(exact, exact, y.low, MPFR_RNDN);
        mpfr_exp(exact, exact, MPFR_RNDN);
        kv_pairs_exp(&y.high, &y.low, 1);
        worst_exp = fmax(worst_exp, distance(exact, y) / y.high);

        mpfr_set_d(exact, x.high, MPFR_RNDN);
        mpfr_add_d(exact, exact, x.low, MPFR_RNDN);
        mpfr_log1p(exact, exact, MPFR_RNDN);
        y = kv_pair_log1p(x);
        worst_log = fmax(worst_log, distance(exact, y) / y.high);
    }
    cr_assert_lt(worst_exp, 0x1p-90, "%a", worst_exp);
    cr_assert_lt(worst_log, 0x1p-66, "%a", worst_log);
}
