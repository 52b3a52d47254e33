#include "daemon/judge/compare/element.h"

#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/convert.h"

#include <math.h>

static const double cann_floor = 1e-7;

static kv_dtype output_dtype(const kv_comparison *comparison) {
    return comparison->output.dtype;
}

static bool is_against_expected(const kv_limits *limits) {
    return limits->rule == KV_RULE_TORCH || limits->rule == KV_RULE_FLAGGEMS ||
           limits->rule == KV_RULE_CANN || limits->rule == KV_RULE_PTO;
}

double kv_limits_allow(const kv_limits *limits, double magnitude) {
    double relative = limits->rtol.value * magnitude;
    if (limits->rule == KV_RULE_PTO)
        return kv_larger(limits->atol.value, relative);
    double below_cann = limits->max_relative.value * (magnitude + cann_floor) * (1 - 0x1p-52);
    return kv_larger(limits->atol.value + relative, below_cann);
}

static long double ulp_of(kv_dtype dtype, long double value) {
    double magnitude = (double)fabsl(value);
    return kv_ulp(dtype, kv_bits_double(kv_double_bits(magnitude) - (magnitude > fabsl(value))));
}

/* Within the limit of the overflow threshold, infinity and the largest finite value both do. */
static bool may_overflow_either_way(kv_dtype dtype, const kv_element_verdict *ruling, double actual,
                                    long double reach) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    long double threshold = traits->max_finite + ulp_of(dtype, traits->max_finite) / 2;
    return reach > 0 && fabs(actual) >= traits->max_finite &&
           ((actual < 0) == (ruling->exact < 0) || isinf(reach)) &&
           fabsl(fabsl(ruling->exact) - threshold) <= reach;
}

static bool meets_limits(const kv_comparison *comparison, kv_element_verdict *ruling, double actual,
                         double bound) {
    const kv_limits *limits = &comparison->limits;
    double expected = ruling->expected.real;
    long double reach =
        limits->ulp.value * ruling->ulp > bound ? limits->ulp.value * ruling->ulp : bound;
    ruling->allowed = (double)reach;
    if (isnan(expected) || isnan(actual))
        return isnan(expected) && isnan(actual);
    if (actual == 0 && expected == 0 && limits->signed_zero)
        return !signbit(actual) == !signbit(expected);
    if (isinf(actual) || isinf(expected))
        return actual == expected || (isfinite(actual) && fabsl(ruling->error) <= reach) ||
               may_overflow_either_way(output_dtype(comparison), ruling, actual, reach);
    long double centre = is_against_expected(limits) ? expected : ruling->exact;
    double allowed = kv_limits_allow(limits, (double)fabsl(centre));
    ruling->allowed = kv_larger(ruling->allowed, allowed);
    return actual == expected || fabsl(ruling->error) <= reach ||
           (allowed > 0 &&
            fabsl(is_against_expected(limits) ? actual - centre : ruling->error) <= allowed);
}

static kv_element_verdict rule_on(const kv_comparison *comparison, long double exact,
                                  double expected, long double error, double actual, double bound) {
    kv_element_verdict ruling = {
        .expected = kv_number_real(expected), .exact = exact, .error = error};
    ruling.ulp = ulp_of(output_dtype(comparison), exact);
    ruling.passes = meets_limits(comparison, &ruling, actual, bound);
    bool is_finite = isfinite(actual) && isfinite(expected);
    ruling.excused = ruling.passes && !is_finite;
    if (ruling.excused)
        ruling.error = 0;
    else if (is_finite || (isfinite(actual) && isfinite(error)))
        ruling.ulps = (double)(fabsl(error) / ruling.ulp);
    else
        ruling.error = ruling.ulps = INFINITY;
    return ruling;
}

static double round_exact(kv_dtype dtype, const mpfr_t exact) {
    if (dtype == KV_FLOAT64 || !mpfr_regular_p(exact))
        return kv_round_to(dtype, mpfr_get_d(exact, MPFR_RNDN));
    double truncated = mpfr_get_d(exact, MPFR_RNDZ); /* then to odd, so that this is one rounding */
    return kv_round_to(
        dtype, kv_bits_double(kv_double_bits(truncated) | (mpfr_cmp_d(exact, truncated) != 0)));
}

static kv_element_verdict rule_exactly(const kv_comparison *comparison, int64_t index,
                                       const kv_number *inputs, double actual, double bound) {
    mpfr_t exact;
    mpfr_init2(exact, KV_EXACT_BITS);
    kv_reference_of(comparison)->exact(&comparison->operands, index, inputs, exact);
    MPFR_DECL_INIT(error, 64);
    mpfr_d_sub(error, actual, exact, MPFR_RNDA);
    kv_element_verdict ruling = rule_on(comparison, mpfr_get_ld(exact, MPFR_RNDZ),
                                        round_exact(output_dtype(comparison), exact),
                                        mpfr_get_ld(error, MPFR_RNDA), actual, bound);
    mpfr_clear(exact);
    return ruling;
}

kv_element_verdict kv_element_measure_exactly(const kv_comparison *comparison, int64_t index,
                                              const kv_number *inputs, double actual) {
    return rule_exactly(comparison, index, inputs, actual, 0);
}

static int64_t index_of(const kv_element *element) {
    return element->block->first + element->slot * element->block->step;
}

static double bound_of(const kv_element *element) {
    bool applies = element->block->bound && element->comparison->limits.derived_bound;
    return applies ? element->block->bound[element->slot] : 0;
}

/* How far the exact result may lie from the screen's, this file's own roundings included. */
static long double doubt_of(const kv_element *element) {
    const kv_reference_block *block = element->block;
    double high = block->high[element->slot];
    long double doubt =
        (block->doubt ? block->doubt[element->slot] : 0) + block->relative_doubt * fabsl(high);
    if (!isfinite(high) || (doubt == 0 && block->relative_doubt == 0))
        return 0;
    if (output_dtype(element->comparison) != KV_FLOAT64)
        return doubt + 0x1p-52L * fabsl(high);
    return doubt + 0x1p-63L * fabsl(high) + (fabs(high) < 0x1p-968 ? 0x1.1p-1075L : 0);
}

static long double estimate_of(const kv_element *element, long double shift) {
    const kv_reference_block *block = element->block;
    long double rest = (block->low ? block->low[element->slot] : 0) + shift;
    double high = block->high[element->slot];
    return rest == 0 || !isfinite(high) ? high : high + rest;
}

static double round_estimate(const kv_element *element, long double estimate) {
    double value =
        element->block->rounds_right ? element->block->high[element->slot] : (double)estimate;
    return kv_round_to(output_dtype(element->comparison), value);
}

static kv_element_verdict rule_on_screen(const kv_element *element, long double shift) {
    long double exact = estimate_of(element, shift);
    double actual = element->actual.real;
    /* Unwritten outputs are all NaN, on which x86's long doubles are very slow. */
    return rule_on(element->comparison, exact, round_estimate(element, exact),
                   isfinite(actual) ? actual - exact : INFINITY, actual, bound_of(element));
}

static bool is_same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* The screen stands only if the ruling is the same at both ends of its doubt. */
static kv_element_verdict rule_on_real(const kv_element *element) {
    kv_element_verdict middle = rule_on_screen(element, 0);
    long double doubt = doubt_of(element);
    if (doubt == 0 || (middle.passes && element->block->rounds_right &&
                       middle.expected.real == element->actual.real))
        return middle;
    bool is_far = fabsl(middle.error) > 4 * (doubt + middle.allowed + middle.ulp);
    if (!middle.passes && is_far && !isinf(element->actual.real))
        return middle;
    kv_element_verdict below = rule_on_screen(element, -doubt),
                       above = rule_on_screen(element, doubt);
    if (below.passes == middle.passes && above.passes == middle.passes &&
        (middle.passes || is_same(below.expected.real, above.expected.real)))
        return middle;
    return rule_exactly(element->comparison, index_of(element), element->inputs,
                        element->actual.real, bound_of(element));
}

double kv_element_expected(const kv_element *element) {
    long double doubt = doubt_of(element);
    double middle = round_estimate(element, estimate_of(element, 0));
    if (is_same(middle, round_estimate(element, estimate_of(element, -doubt))) &&
        is_same(middle, round_estimate(element, estimate_of(element, doubt))))
        return middle;
    return rule_exactly(element->comparison, index_of(element), element->inputs, 0, 0)
        .expected.real;
}

static kv_element_verdict rule_on_integer(const kv_element *element) {
    const kv_limits *limits = &element->comparison->limits;
    kv_dtype dtype = output_dtype(element->comparison);
    int64_t expected = element->block->integers[element->slot];
    kv_element_verdict ruling = {.expected = kv_number_in(dtype, expected),
                                 .exact = kv_integer_value(dtype, expected)};
    ruling.error = kv_integer_value(dtype, kv_number_widened(element->actual)) - ruling.exact;
    ruling.ulps = (double)fabsl(ruling.error);
    if (dtype != KV_BOOL)
        ruling.allowed =
            kv_larger(limits->ulp.value, kv_limits_allow(limits, fabs(ruling.expected.real)));
    ruling.allowed = kv_larger(ruling.allowed, bound_of(element));
    ruling.passes = fabsl(ruling.error) <= ruling.allowed;
    return ruling;
}

static kv_element_verdict rule_strictly(const kv_element *element) {
    return element->block->integers ? rule_on_integer(element) : rule_on_real(element);
}

static bool may_flush(unsigned flushable, kv_dtype dtype, long double value, double error) {
    return (flushable >> dtype & 1) && value != 0 &&
           fabsl(value) - error < kv_dtypes[dtype].min_normal;
}

/* The error that is allowed may take a result below the smallest normal value. */
static bool is_flushed_output(const kv_element *element, const kv_element_verdict *ruling,
                              unsigned flushable) {
    return element->actual.real == 0 &&
           may_flush(flushable, output_dtype(element->comparison), ruling->exact, ruling->allowed);
}

static bool passes_with_inputs(const kv_element *element, const kv_number *inputs,
                               unsigned flushable) {
    kv_arguments arguments;
    kv_estimates estimates;
    kv_arguments_set(&arguments, element->comparison->operands.spec, inputs);
    kv_reference_block block = kv_elementwise_screen(&arguments, &estimates);
    kv_element other = {element->comparison, &block, 0, inputs, element->actual};
    kv_element_verdict ruling = rule_strictly(&other);
    return ruling.passes || is_flushed_output(&other, &ruling, flushable);
}

/* A device may flush the result, any of the inputs, or both. */
static bool is_explained_by_flushing(const kv_element *element, const kv_element_verdict *ruling,
                                     unsigned flushable) {
    const kv_spec *spec = element->comparison->operands.spec;
    if (is_flushed_output(element, ruling, flushable))
        return true;
    if (!element->inputs || element->comparison->operands.golden ||
        !kv_dtypes[spec->dtype].is_float)
        return false;
    unsigned tiny = 0;
    for (int k = 0; k < spec->input_count; k++)
        tiny |= (unsigned)may_flush(flushable, spec->inputs[k].dtype, element->inputs[k].real, 0)
                << k;
    for (unsigned subset = tiny; subset; subset = (subset - 1) & tiny) {
        kv_number flushed[KV_MAX_OPERANDS];
        for (int k = 0; k < spec->input_count; k++)
            flushed[k] = subset >> k & 1 ? kv_number_real(copysign(0, element->inputs[k].real))
                                         : element->inputs[k];
        if (passes_with_inputs(element, flushed, flushable))
            return true;
    }
    return false;
}

static bool is_accepted_alternative(const kv_element *element) {
    const kv_comparison *comparison = element->comparison;
    const kv_reference *reference = kv_reference_of(comparison);
    kv_miss miss = {index_of(element), element->inputs, element->actual,
                    !comparison->limits.alternatives};
    return reference->accepts && reference->accepts(&comparison->operands, &miss);
}

kv_element_verdict kv_element_judge(const kv_element *element) {
    kv_element_verdict ruling = rule_strictly(element);
    if (ruling.passes)
        return ruling;
    ruling.flushed = is_explained_by_flushing(element, &ruling, ~0U);
    ruling.passes = ruling.excused =
        (ruling.flushed &&
         is_explained_by_flushing(element, &ruling, element->comparison->limits.flushable)) ||
        is_accepted_alternative(element);
    return ruling;
}
