/* Exact tests of counts. A normal approximation is wrong by orders of magnitude where they are
 * used: at p-values of 1e-9, and on expected counts below one. */
#pragma once

#include <stdint.h>

/* A probability that is only known to lie between two bounds. */
typedef struct {
    double low, high;
} kv_chance;

double kv_log_factorial(int64_t n);
double kv_log_choose(int64_t n, int64_t k);

/* The chance of `count` successes or more. */
double kv_binomial_at_least(int64_t count, int64_t trials, double chance);

/* Twice the smaller tail, at whichever chance between the bounds explains the count best. */
double kv_binomial_p_value(int64_t count, int64_t trials, kv_chance chance);

/* Twice the smaller tail, for `count` marked items among `drawn` taken without replacement. */
double kv_hypergeometric_p_value(int64_t count, int64_t population, int64_t marked, int64_t drawn);

/* Bonferroni's p-value for the smallest among several, valid however the tests are related. */
double kv_smallest_of(double p_value, double tests);
