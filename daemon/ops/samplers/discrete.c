#include "daemon/ops/samplers/sampler.h"

#include <math.h>

static double complement(const kv_number *params) {
    return 1 - params[0].real;
}

static double bernoulli_tail(const kv_number *params, double x, bool upper) {
    double above = x < 0 ? 1 : x < 1 ? params[0].real : 0;
    return upper ? above : 1 - above;
}

static kv_support bernoulli_support(const kv_number *params) {
    double p = params[0].real;
    return (kv_support){kv_number_integer(p == 1), kv_number_integer(p > 0), false};
}

static kv_moments bernoulli_moments(const kv_number *params) {
    return (kv_moments){params[0].real, params[0].real * complement(params)};
}

static void bernoulli_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = sample->moments.mean;
}

const kv_sampler kv_bernoulli = {.discrete = true,
                                 .tail = bernoulli_tail,
                                 .support = bernoulli_support,
                                 .moments = bernoulli_moments,
                                 .estimate = bernoulli_estimate,
                                 .misfit_kind = "wrong_parameter",
                                 .mistakes = {{"p were the chance of a 0", 0, complement}}};

static double randint_range(const kv_number *params) {
    return (double)((uint64_t)kv_number_widened(params[1]) -
                    (uint64_t)kv_number_widened(params[0]));
}

static double randint_tail(const kv_number *params, double x, bool upper) {
    double range = randint_range(params), within = fmin(fmax(floor(x) + 1, 0), range);
    return (upper ? range - within : within) / range;
}

static kv_support randint_support(const kv_number *params) {
    return (kv_support){params[0], params[1], true};
}

static kv_moments randint_moments(const kv_number *params) {
    double range = randint_range(params);
    return (kv_moments){params[0].real + (range - 1) / 2, (range * range - 1) / 12};
}

static void randint_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = sample->least;
    params[1] = sample->most + 1;
}

const kv_sampler kv_randint = {.discrete = true,
                               .tail = randint_tail,
                               .counts_from_low = true,
                               .support = randint_support,
                               .moments = randint_moments,
                               .estimate = randint_estimate,
                               .misfit_kind = "wrong_parameter"};

static double geometric_tail(const kv_number *params, double x, bool upper) {
    double exponent = x < 1 ? 0 : floor(x) * log1p(-params[0].real);
    return upper ? exp(exponent) : -expm1(exponent);
}

static kv_support geometric_support(const kv_number *params) {
    return (kv_support){kv_number_integer(1), kv_number_real(params[0].real == 1 ? 1 : INFINITY),
                        false};
}

static kv_moments geometric_moments(const kv_number *params) {
    double mean = 1 / params[0].real;
    return (kv_moments){mean, complement(params) * mean * mean};
}

static void geometric_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = 1 / sample->moments.mean;
}

const kv_sampler kv_geometric = {.discrete = true,
                                 .tail = geometric_tail,
                                 .support = geometric_support,
                                 .moments = geometric_moments,
                                 .estimate = geometric_estimate,
                                 .misfit_kind = "wrong_parameter",
                                 .mistakes = {{"p were the chance of a failure", 0, complement}}};
