/* The samplers' entries in the catalogue, and the parameters that each refuses. */
#include "daemon/ops/samplers/sampler.h"
#include "kernels/tensor/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static bool require(bool holds, const char *name, kv_number value, const char *rule,
                    kv_error *error) {
    if (holds)
        return true;
    char pointer[32];
    snprintf(pointer, sizeof pointer, "/params/%s", name);
    return kv_invalid(error, pointer, "%s must be %s, not %s", name, rule,
                      kv_number_format(value, value.is_integer ? KV_INT64 : KV_FLOAT64).text);
}

static bool require_finite(const char *name, kv_number value, kv_error *error) {
    return require(isfinite(value.real), name, value, "finite", error);
}

static bool require_positive(const char *name, kv_number value, kv_error *error) {
    return require(value.real > 0 && isfinite(value.real), name, value, "positive and finite",
                   error);
}

static bool check_exponential(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return require_positive("lambda", params[0], error);
}

static bool check_uniform(const kv_number *params, kv_dtype dtype, kv_error *error) {
    double low = params[0].real, high = params[1].real, max = kv_dtypes[dtype].max_finite;
    char in_range[48];
    snprintf(in_range, sizeof in_range, "finite in %s", kv_dtypes[dtype].name);
    if (!require(fabs(low) <= max, "low", params[0], in_range, error) ||
        !require(fabs(high) <= max, "high", params[1], in_range, error) ||
        !require(high > low, "high", params[1], "above low", error))
        return false;
    if (!isfinite(high - low))
        return kv_invalid(error, "/params/high", "high - low overflows");
    return kv_round_to(dtype, low) < high ||
           kv_invalid(error, "/params/high", "%s has no value from low (%.17g) up to high (%.17g)",
                      kv_dtypes[dtype].name, low, high);
}

static bool check_normal(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return require_finite("mean", params[0], error) && require_positive("std", params[1], error);
}

static bool check_cauchy(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return require_finite("median", params[0], error) &&
           require_positive("sigma", params[1], error);
}

static bool check_bernoulli(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return require(params[0].real >= 0 && params[0].real <= 1, "p", params[0], "from 0 to 1",
                   error);
}

static bool check_randint(const kv_number *params, kv_dtype dtype, kv_error *error) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    char least[64], most[64];
    snprintf(least, sizeof least, "at least %" PRId64 " in %s", traits->min, traits->name);
    uint64_t end = kv_integer_top(dtype) + (traits->size < 8);
    snprintf(most, sizeof most, "at most %" PRIu64 " in %s", end, traits->name);
    return require(params[0].integer >= traits->min, "low", params[0], least, error) &&
           require(kv_number_is_below(params[0], params[1]), "high", params[1], "above low",
                   error) &&
           require(params[1].integer < 0 || (uint64_t)kv_number_widened(params[1]) <= end, "high",
                   params[1], most, error);
}

/* Draws are judged as integers, so they must fit one: they pass 50 / p with a chance of 2e-22. */
static bool check_geometric(const kv_number *params, kv_dtype dtype, kv_error *error) {
    double p = params[0].real, least = dtype == KV_INT32 ? 2.5e-8 : 1e-16;
    char fitting[64];
    snprintf(fitting, sizeof fitting, "at least %g, so that draws don't overflow", least);
    return require(p > 0 && p <= 1, "p", params[0], "above 0 and at most 1", error) &&
           require(p >= least, "p", params[0], fitting, error);
}

/* The first setting is far from the defaults, so that even a few draws show a param to be ignored.
 */
#define SAMPLER                                                                                    \
    .signature = &kv_no_inputs, .usual_setting = 1,                                                \
    .tolerance_note = "the sampler tests, at alpha 1e-6"

const kv_op kv_sampler_ops[] = {
    {.name = "exponential",
     .aliases = "expon",
     .meaning = "draws with density lambda * exp(-lambda * x), from 0",
     SAMPLER,
     .dtypes = KV_FLOATS,
     .params = {{"lambda", "lambd rate", KV_PARAM_REAL, 1, "the rate: 1 / mean",
                 KV_POINTS(100, 0.01, 0.5, 3)}},
     .check_params = check_exponential,

     .sampler = &kv_exponential},
    {.name = "uniform",
     .aliases = "rand",
     .meaning = "draws spread evenly from low up to high",
     SAMPLER,
     .dtypes = KV_FLOATS,
     .params = {{"low", "from a minval", KV_PARAM_REAL, 0, "the lower bound, included",
                 KV_POINTS(10, -3, -1000, 0)},
                {"high", "to b maxval", KV_PARAM_REAL, 1, "the upper bound, excluded",
                 KV_POINTS(20, 5, -200, 0.125)}},
     .check_params = check_uniform,

     .alternatives_note = "draws moved by one cell of the range's coarsest grid",
     .sampler = &kv_uniform},
    {.name = "normal",
     .aliases = "randn gaussian",
     .meaning = "Gaussian draws",
     SAMPLER,
     .dtypes = KV_FLOATS,
     .params = {{"mean", "loc mu", KV_PARAM_REAL, 0, "the mean", KV_POINTS(-20, 3, 0)},
                {"std", "stddev scale sigma", KV_PARAM_REAL, 1, "the standard deviation",
                 KV_POINTS(0.5, 50, 0.02)}},
     .check_params = check_normal,

     .sampler = &kv_normal},
    {.name = "bernoulli",
     .meaning = "1 with chance p, else 0",
     SAMPLER,
     .dtypes = KV_NUMBERS | KV_BOOLS,
     .params = {{"p", "prob", KV_PARAM_REAL, 0.5, "the chance of a 1",
                 KV_POINTS(0.9, 0, 1, 0.3, 0.001, 0.999)}},
     .check_params = check_bernoulli,

     .sampler = &kv_bernoulli},
    /* One narrow range lies past what float32 can count. The wide ones go 2.5 times into 2^16, 16.5
     * and 2.5 times into 2^32, and not at all: where reducing a word by its remainder is most
     * biased. A power of two shows a uniform with too few bits. */
    {.name = "randint",
     .aliases = "integers",
     .meaning = "equally likely integers from low up to high",
     SAMPLER,
     .dtypes = KV_INTEGERS,
     .params = {{"low", "from minval", KV_PARAM_INTEGER, 0, "the lower bound, included",
                 KV_POINTS(120, -100, 0, 4, 2000000001, -13000, 0, 0, -800000000, -1e12)},
                {"high", "to maxval", KV_PARAM_INTEGER, 100, "the upper bound, excluded",
                 KV_POINTS(123, 71, 256, 6, 2000000012, 13214, 260301048, 0x1p30, 917986918,
                           2e12)}},
     .check_params = check_randint,

     .sampler = &kv_randint},
    {.name = "log_normal",
     .aliases = "lognormal",
     .meaning = "exp of Gaussian draws",
     SAMPLER,
     .dtypes = KV_FLOATS,
     .params = {{"mean", "mu", KV_PARAM_REAL, 1, "the logarithm's mean", KV_POINTS(-3, 0, 4)},
                {"std", "stddev sigma", KV_PARAM_REAL, 2, "the logarithm's standard deviation",
                 KV_POINTS(0.25, 1, 0.5)}},
     .check_params = check_normal,

     .alternatives_note = "the largest finite value in place of an overflow",
     .sampler = &kv_log_normal},
    {.name = "cauchy",
     .meaning = "draws with density sigma / (pi * ((x - median)^2 + sigma^2))",
     SAMPLER,
     .dtypes = KV_FLOATS,
     .params = {{"median", "loc", KV_PARAM_REAL, 0, "the centre", KV_POINTS(-50, 3, 0)},
                {"sigma", "scale", KV_PARAM_REAL, 1, "half the distance between the quartiles",
                 KV_POINTS(0.5, 20, 0.02)}},
     .check_params = check_cauchy,

     .alternatives_note = "the largest finite value in place of an overflow",
     .sampler = &kv_cauchy},
    {.name = "geometric",
     .meaning = "the number of trials up to and including the first success",
     SAMPLER,
     .dtypes = KV_FLOATS | 1 << KV_INT32 | 1 << KV_INT64,
     .params = {{"p", "prob", KV_PARAM_REAL, 0.5, "each trial's chance of success",
                 KV_POINTS(0.002, 0.9, 0.2)}},
     .check_params = check_geometric,

     .sampler = &kv_geometric},
    {0}};
