#include "daemon/ops/samplers/sampler.h"
#include "kernels/tensor/convert.h"

#include <math.h>

/* The distance between a standard normal distribution's quartiles. */
static const double normal_quartile_range = 1.3489795003921634;

static kv_support whole_line(const kv_number *params) {
    (void)params;
    return (kv_support){kv_number_real(-INFINITY), kv_number_real(INFINITY), false};
}

static kv_support from_zero(const kv_number *params) {
    (void)params;
    return (kv_support){kv_number_real(0), kv_number_real(INFINITY), false};
}

static double exponential_tail(const kv_number *params, double x, bool upper) {
    double exponent = -params[0].real * fmax(x, 0);
    return upper ? exp(exponent) : -expm1(exponent);
}

static double exponential_mean(const kv_number *params) {
    return 1 / params[0].real;
}

static kv_moments exponential_moments(const kv_number *params) {
    double mean = exponential_mean(params);
    return (kv_moments){mean, mean * mean};
}

static void exponential_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = 1 / sample->moments.mean;
}

static double rate_in_base_two(const kv_number *params) {
    return params[0].real * M_LN2;
}

const kv_sampler kv_exponential = {
    .tail = exponential_tail,
    .support = from_zero,
    .moments = exponential_moments,
    .estimate = exponential_estimate,
    .misfit_kind = "wrong_rate",
    .mistakes = {{"lambda were the scale and not the rate", 0, exponential_mean},
                 {"the logarithm were in base 2", 0, rate_in_base_two}}};

static double uniform_width(const kv_number *params) {
    return params[1].real - params[0].real;
}

static double uniform_tail(const kv_number *params, double x, bool upper) {
    double distance = upper ? params[1].real - x : x - params[0].real;
    return fmin(fmax(distance / uniform_width(params), 0), 1);
}

static kv_support uniform_support(const kv_number *params) {
    return (kv_support){params[0], params[1], true};
}

static double uniform_ends_summed(const kv_number *params) {
    return params[0].real + params[1].real;
}

static kv_moments uniform_moments(const kv_number *params) {
    return (kv_moments){uniform_ends_summed(params) / 2, pow(uniform_width(params), 2) / 12};
}

/* To keep `high` out, sound kernels round down, clamp, wrap round, or draw only as many bits as
 * the dtype holds. Each moves a draw by up to one cell of the range's coarsest grid. */
static double uniform_leeway(const kv_number *params, kv_dtype dtype, double usual) {
    double largest = fmax(fabs(params[0].real), fabs(params[1].real));
    return usual + fmax(kv_ulp(dtype, nextafter(largest, 0)),
                        ldexp(uniform_width(params), -kv_dtypes[dtype].precision));
}

static void uniform_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = sample->least;
    params[1] = sample->most;
}

const kv_sampler kv_uniform = {.tail = uniform_tail,
                               .support = uniform_support,
                               .moments = uniform_moments,
                               .leeway = uniform_leeway,
                               .estimate = uniform_estimate,
                               .misfit_kind = "wrong_parameter",
                               .mistakes = {{"high were the width", 1, uniform_ends_summed}}};

static double normal_tail(const kv_number *params, double x, bool upper) {
    double z = (x - params[0].real) / params[1].real;
    return erfc((upper ? z : -z) * M_SQRT1_2) / 2;
}

static double std_squared(const kv_number *params) {
    return params[1].real * params[1].real;
}

static double std_rooted(const kv_number *params) {
    return sqrt(params[1].real);
}

static double mean_scaled(const kv_number *params) {
    return params[0].real * params[1].real;
}

static kv_moments normal_moments(const kv_number *params) {
    return (kv_moments){params[0].real, std_squared(params)};
}

static void normal_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = sample->moments.mean;
    params[1] = sqrt(sample->moments.variance);
}

const kv_sampler kv_normal = {.tail = normal_tail,
                              .support = whole_line,
                              .moments = normal_moments,
                              .estimate = normal_estimate,
                              .misfit_kind = "wrong_parameter",
                              .mistakes = {{"std were the variance", 1, std_rooted},
                                           {"the variance stood in place of std", 1, std_squared},
                                           {"mean were added before scaling", 0, mean_scaled}}};

static double log_normal_tail(const kv_number *params, double x, bool upper) {
    return normal_tail(params, log(fmax(x, 0)), upper);
}

static kv_moments log_normal_moments(const kv_number *params) {
    double mean = exp(params[0].real + std_squared(params) / 2);
    return (kv_moments){mean, mean * mean * expm1(std_squared(params))};
}

/* exp turns its argument's rounding error into a relative one. */
static double log_normal_leeway(const kv_number *params, kv_dtype dtype, double usual) {
    (void)dtype;
    return usual * (1 + fabs(params[0].real));
}

static void log_normal_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = log(sample->median);
    params[1] = log(sample->upper_quartile / sample->lower_quartile) / normal_quartile_range;
}

const kv_sampler kv_log_normal = {
    .tail = log_normal_tail,
    .support = from_zero,
    .moments = log_normal_moments,
    .leeway = log_normal_leeway,
    .estimate = log_normal_estimate,
    .misfit_kind = "wrong_parameter",
    .mistakes = {{"std were the variance", 1, std_rooted},
                 {"the variance stood in place of std", 1, std_squared}}};

static double cauchy_tail(const kv_number *params, double x, bool upper) {
    double distance = x - params[0].real;
    return atan2(params[1].real, upper ? distance : -distance) / M_PI;
}

static kv_moments no_moments(const kv_number *params) {
    (void)params;
    return (kv_moments){NAN, NAN};
}

static void cauchy_estimate(const kv_sample_summary *sample, double *params) {
    params[0] = sample->median;
    params[1] = (sample->upper_quartile - sample->lower_quartile) / 2;
}

const kv_sampler kv_cauchy = {.tail = cauchy_tail,
                              .support = whole_line,
                              .moments = no_moments,
                              .estimate = cauchy_estimate,
                              .misfit_kind = "wrong_parameter",
                              .mistakes = {{"median were added before scaling", 0, mean_scaled}}};
