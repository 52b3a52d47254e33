#include "daemon/stats/counts.h"

#include <math.h>

/* A sum of falling terms stops at one this small beside it. */
static const double negligible = 1e-13;

double kv_log_factorial(int64_t n) {
    int sign;
    return lgamma_r((double)n + 1, &sign);
}

double kv_log_choose(int64_t n, int64_t k) {
    return kv_log_factorial(n) - kv_log_factorial(k) - kv_log_factorial(n - k);
}

/* For a count above the mean, from which the terms fall. The chances of success and of failure come
 * as logarithms, so that neither is lost beside 1. */
static double binomial_tail(int64_t count, int64_t trials, double log_success, double log_failure) {
    if (count == trials)
        return exp((double)count * log_success);
    double odds = exp(log_success - log_failure), term = 1, sum = 1;
    for (int64_t k = count; k < trials && term > negligible * sum; k++) {
        term *= odds * (double)(trials - k) / (double)(k + 1);
        sum += term;
    }
    return sum * exp(kv_log_choose(trials, count) + (double)count * log_success +
                     (double)(trials - count) * log_failure);
}

static double binomial_at_most(int64_t count, int64_t trials, double chance) {
    return binomial_tail(trials - count, trials, log1p(-chance), log(chance));
}

double kv_binomial_at_least(int64_t count, int64_t trials, double chance) {
    if (count <= 0)
        return 1;
    if ((double)count > (double)trials * chance)
        return binomial_tail(count, trials, log(chance), log1p(-chance));
    return 1 - binomial_at_most(count - 1, trials, chance);
}

double kv_binomial_p_value(int64_t count, int64_t trials, kv_chance chance) {
    if ((double)count > (double)trials * chance.high)
        return kv_smallest_of(kv_binomial_at_least(count, trials, chance.high), 2);
    if ((double)count < (double)trials * chance.low)
        return kv_smallest_of(binomial_at_most(count, trials, chance.low), 2);
    return 1;
}

/* For a count at or above the mean. */
static double hypergeometric_tail(int64_t count, int64_t population, int64_t marked,
                                  int64_t drawn) {
    int64_t unmarked = population - marked;
    double term = 1, sum = 1;
    for (int64_t k = count; term > negligible * sum; k++) {
        term *= (double)(marked - k) * (double)(drawn - k) /
                ((double)(k + 1) * (double)(unmarked - drawn + k + 1));
        sum += term;
    }
    return sum * exp(kv_log_choose(marked, count) + kv_log_choose(unmarked, drawn - count) -
                     kv_log_choose(population, drawn));
}

double kv_hypergeometric_p_value(int64_t count, int64_t population, int64_t marked, int64_t drawn) {
    double tail = (double)count * (double)population >= (double)marked * (double)drawn
                      ? hypergeometric_tail(count, population, marked, drawn)
                      : hypergeometric_tail(drawn - count, population, population - marked, drawn);
    return kv_smallest_of(tail, 2);
}

double kv_smallest_of(double p_value, double tests) {
    return fmin(p_value * tests, 1);
}
