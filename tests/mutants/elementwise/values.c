/* Kernels that touch the right elements, and compute some of them wrongly. */
#include "tests/mutants/elementwise/mutants.h"

#include "kernels/tensor/convert.h"

#include <math.h>
#include <signal.h>

static void unstable_remainder(sound_element *e) {
    float a = (float)e->x, b = (float)e->y;
    e->real = a - b * floorf(a / b);
}

static void remainder_through_float(sound_element *e) {
    e->integer = sound_integer(e->task, kv_number_real((float)e->a).integer,
                               kv_number_real((float)e->b).integer, 0);
}

static void through_double(sound_element *e) {
    e->integer =
        sound_integer(e->task, kv_number_real(e->x).integer, kv_number_real(e->y).integer, 0);
}

static void fmod_for_remainder(sound_task *task) {
    task->op = OP_fmod;
}

static void gelu_tanh_for_gelu(sound_task *task) {
    task->op = OP_gelu_tanh;
}

static void le_for_lt(sound_task *task) {
    task->op = OP_le;
}

static void float_for_double(sound_task *task) {
    task->in_double = false;
}

/* Raised by hand, since only some processors trap. */
static void traps_on_overflow(sound_element *e) {
    if (e->a == kv_dtypes[e->task->dtype].min && e->b == -1)
        raise(SIGFPE);
}

static void truncating_division(sound_element *e) {
    if (e->b != 0 && e->b != -1)
        e->integer = e->a / e->b;
}

static void saturating_add(sound_element *e) {
    const kv_dtype_traits *dtype = &kv_dtypes[e->task->dtype];
    e->integer = kv_min(kv_max(e->integer, dtype->min), dtype->max);
}

static void unsigned_as_signed(sound_task *task) {
    for (int k = 0; k < task->input_count; k++)
        task->inputs[k].dtype = KV_INT8;
}

static void unstable_body(sound_element *e) {
    if (e->index < vector_body(e->task) && fabs(e->x / e->y) > 1e15)
        unstable_remainder(e);
}

static void nan_lost(sound_element *e) {
    if (isnan(e->x))
        e->real = 0;
}

static void nan_lost_in_tail(sound_element *e) {
    if (e->index >= vector_body(e->task))
        nan_lost(e);
}

static void nan_lost_in_one_lane(sound_element *e) {
    if (e->index % LANES == 5)
        nan_lost(e);
}

static void negative_nan_lost(sound_element *e) {
    if (signbit(e->x))
        nan_lost(e);
}

static void second_nan_lost(sound_element *e) {
    e->real = e->x < e->y ? e->y : e->x;
}

static void times_reciprocal(sound_element *e) {
    float inverse = 1 / (float)e->y;
    if (isnormal(inverse))
        e->real = (float)e->x * inverse;
}

static void times_reciprocal_of_scalar(sound_element *e) {
    if (e->task->call->inputs[1].ndim == 0 && e->task->count > 1)
        times_reciprocal(e);
}

static void zero_to_the_zero(sound_element *e) {
    if (e->x == 0 && e->y == 0)
        e->real = 0;
}

static void pow_by_logarithm(sound_element *e) {
    if (e->x < 0 && isfinite(e->x))
        e->real = NAN;
}

static void negative_exponent_is_zero(sound_element *e) {
    if (e->b < 0)
        e->integer = 0;
}

static void tanh_overflows(sound_element *e) {
    if (e->x > 0 && isfinite(e->x) && isinf(expf(2 * (float)e->x)))
        e->real = NAN;
}

static void exp_overflows_early(sound_element *e) {
    if (e->x > 88.38)
        e->real = INFINITY;
}

static void naive_expm1(sound_element *e) {
    e->real = exp(e->x) - 1;
}

static void short_pi_reduction(sound_element *e) {
    if (fabs(e->x) > 1e9)
        e->real = sin(fmod(e->x, 2 * M_PI));
}

static void five_ulps_out(sound_element *e) {
    if (e->x > 2 && e->x < 2.05)
        e->real += 5 * kv_ulp(e->task->dtype, e->real);
}

static void subnormal_inputs_flushed(sound_element *e) {
    if (fabs(e->x) < kv_dtypes[e->task->dtype].min_normal)
        e->real = -INFINITY; /* for log */
}

static void subnormal_results_flushed(sound_element *e) {
    if (fabs(e->real) < kv_dtypes[e->task->output.dtype].min_normal)
        e->real = copysign(0, e->real);
}

static void truncates(sound_element *e) {
    double step = kv_ulp(e->task->output.dtype, e->real);
    if (fabs(e->real) <= kv_dtypes[e->task->output.dtype].max_finite)
        e->real = trunc(e->real / step) * step;
}

/* A NaN whose payload is all in the low half becomes an infinity. */
static void cast_truncates(sound_element *e) {
    uint32_t bits;
    memcpy(&bits, kv_view_element(&e->task->inputs[0], e->index), sizeof bits);
    e->real = kv_bits_float(bits & 0xffff0000U);
}

static void ties_away(sound_element *e) {
    double step = kv_ulp(e->task->output.dtype, e->real);
    if (isfinite(e->real))
        e->real = round(e->real / step) * step;
}

/* The rounding carry runs on through a NaN's payload. */
static void nan_rounded_as_number(sound_element *e) {
    uint32_t bits;
    memcpy(&bits, kv_view_element(&e->task->inputs[0], e->index), sizeof bits);
    e->real = kv_bits_float((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

static void rounds_through_half(sound_element *e) {
    e->real = kv_round_to(KV_FLOAT16, e->real);
}

static void overflow_saturates(sound_element *e) {
    double most = kv_dtypes[e->task->output.dtype].max_finite;
    if (isfinite(e->real) && fabs(e->real) > most)
        e->real = copysign(most, e->real);
}

static void cast_rounds_to_nearest(sound_element *e) {
    e->integer = kv_number_real(nearbyint(e->x)).integer;
}

static void bool_from_low_byte(sound_element *e) {
    e->integer = (uint8_t)e->a != 0;
}

static void round_half_away(sound_element *e) {
    e->real = round(e->x);
}

static void floor_through_int32(sound_element *e) {
    if (isfinite(e->x) && fabs(e->x) >= 0x1p31)
        e->real = -0x1p31;
}

static void neg_by_subtraction(sound_element *e) {
    if (e->x == 0)
        e->real = 0;
}

static void negative_zero_is_negative(sound_element *e) {
    if (e->x == 0 && signbit(e->x))
        e->real = 0; /* for heaviside */
}

static void equal_by_bits(sound_element *e) {
    e->integer = kv_double_bits(e->x) == kv_double_bits(e->y);
}

static void ge_as_not_lt(sound_element *e) {
    e->integer = !(e->x < e->y);
}

static void where_by_arithmetic(sound_element *e) {
    if (!isfinite(e->x != 0 ? kv_view_get(&e->task->inputs[2], e->index).real : e->y))
        e->real = NAN;
}

static void first_param_ignored(sound_task *task) {
    task->params[0].value = 0; /* for heaviside */
}

static void threshold_ignored(sound_task *task) {
    task->params[1].value = 20;
}

/* max(x, slope * x) holds only for slopes up to 1. */
static void leaky_relu_by_maximum(sound_element *e) {
    double slope = e->task->params[0].value;
    if (slope > 1)
        e->real = fmax(e->x, e->x * slope);
}

const mutant value_mutants[] = {{"unstable_remainder", .spoil = unstable_remainder},
                                {"remainder_through_float", .spoil = remainder_through_float},
                                {"through_double", .spoil = through_double},
                                {"fmod_for_remainder", .alter = fmod_for_remainder},
                                {"gelu_tanh_for_gelu", .alter = gelu_tanh_for_gelu},
                                {"le_for_lt", .alter = le_for_lt},
                                {"float_for_double", .alter = float_for_double},
                                {"traps_on_overflow", .spoil = traps_on_overflow},
                                {"truncating_division", .spoil = truncating_division},
                                {"saturating_add", .spoil = saturating_add},
                                {"unsigned_as_signed", .alter = unsigned_as_signed},
                                {"unstable_body", .spoil = unstable_body},
                                {"nan_lost", .spoil = nan_lost},
                                {"nan_lost_in_tail", .spoil = nan_lost_in_tail},
                                {"nan_lost_in_one_lane", .spoil = nan_lost_in_one_lane},
                                {"negative_nan_lost", .spoil = negative_nan_lost},
                                {"second_nan_lost", .spoil = second_nan_lost},
                                {"times_reciprocal", .spoil = times_reciprocal},
                                {"times_reciprocal_of_scalar", .spoil = times_reciprocal_of_scalar},
                                {"zero_to_the_zero", .spoil = zero_to_the_zero},
                                {"pow_by_logarithm", .spoil = pow_by_logarithm},
                                {"negative_exponent_is_zero", .spoil = negative_exponent_is_zero},
                                {"tanh_overflows", .spoil = tanh_overflows},
                                {"exp_overflows_early", .spoil = exp_overflows_early},
                                {"naive_expm1", .spoil = naive_expm1},
                                {"short_pi_reduction", .spoil = short_pi_reduction},
                                {"five_ulps_out", .spoil = five_ulps_out},
                                {"subnormal_inputs_flushed", .spoil = subnormal_inputs_flushed},
                                {"subnormal_results_flushed", .spoil = subnormal_results_flushed},
                                {"truncates", .spoil = truncates},
                                {"cast_truncates", .spoil = cast_truncates},
                                {"ties_away", .spoil = ties_away},
                                {"nan_rounded_as_number", .spoil = nan_rounded_as_number},
                                {"rounds_through_half", .spoil = rounds_through_half},
                                {"overflow_saturates", .spoil = overflow_saturates},
                                {"cast_rounds_to_nearest", .spoil = cast_rounds_to_nearest},
                                {"bool_from_low_byte", .spoil = bool_from_low_byte},
                                {"round_half_away", .spoil = round_half_away},
                                {"floor_through_int32", .spoil = floor_through_int32},
                                {"neg_by_subtraction", .spoil = neg_by_subtraction},
                                {"negative_zero_is_negative", .spoil = negative_zero_is_negative},
                                {"equal_by_bits", .spoil = equal_by_bits},
                                {"ge_as_not_lt", .spoil = ge_as_not_lt},
                                {"where_by_arithmetic", .spoil = where_by_arithmetic},
                                {"first_param_ignored", .alter = first_param_ignored},
                                {"threshold_ignored", .alter = threshold_ignored},
                                {"leaky_relu_by_maximum", .spoil = leaky_relu_by_maximum},
                                {0}};
