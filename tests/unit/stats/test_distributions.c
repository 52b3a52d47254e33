/* The tables hold SciPy's figures: kstwo.sf, binom.sf, and twice hypergeom's smaller tail. */
#include "daemon/stats/counts.h"
#include "daemon/stats/kolmogorov.h"

#include <criterion/criterion.h>
#include <math.h>

Test(kolmogorov, matches_scipy_from_one_draw_to_far_tails) {
    static const struct {
        int64_t n;
        double statistic, p_value;
    } cases[] = {{1, 0.6, 0.8},
                 {1, 0.999, 0.002},
                 {2, 0.3, 0.98},
                 {2, 0.45, 0.68},
                 {2, 0.8, 0.08},
                 {5, 0.15, 0.9988},
                 {5, 0.2, 0.9616},
                 {5, 0.35, 0.46975},
                 {5, 0.49, 0.1258666},
                 {5, 0.95, 6.25e-07},
                 {20, 0.06, 0.9999938},
                 {20, 0.15, 0.7044672},
                 {20, 0.3, 0.04306707},
                 {20, 0.34, 0.01446018},
                 {20, 0.7, 2.392395e-10},
                 {140, 0.05, 0.857648},
                 {140, 0.12, 0.03252638},
                 {140, 0.13, 0.01598251},
                 {140, 0.4, 9.968909e-21},
                 {141, 0.1, 0.1112845},
                 {141, 0.124, 0.02389925},
                 {1000, 0.01, 0.9999497},
                 {1000, 0.025, 0.5510292},
                 {1000, 0.046, 0.02813926},
                 {1000, 0.047, 0.02334453},
                 {1000, 0.2, 1.552863e-35},
                 {2001, 0.012, 0.9320767},
                 {2001, 0.033, 0.02503176},
                 {2001, 0.034, 0.01912969},
                 {96000, 0.001, 0.9999779},
                 {96000, 0.003, 0.3525938},
                 {96000, 0.0047, 0.02868789},
                 {96000, 0.0049, 0.01984003},
                 {96000, 0.03, 1.703776e-75},
                 {1000000, 0.0006, 0.8640622},
                 {1000000, 0.003, 3.039813e-08},
                 {1000000, 0.012, 1.647289e-125},
                 {268435456, 5e-05, 0.5132272},
                 {268435456, 0.0002, 9.431247e-10}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double p_value = kv_kolmogorov_p_value(cases[i].n, cases[i].statistic);
        cr_expect_float_eq(p_value / cases[i].p_value, 1, 2e-4, "case %zu gives %.7g", i, p_value);
    }
}

Test(kolmogorov, falls_from_one_to_zero_across_its_methods) {
    static const int64_t sizes[] = {1, 3, 10, 141, 2001, 1 << 22};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        double previous = kv_kolmogorov_p_value(sizes[i], 0);
        cr_expect_eq(previous, 1);
        for (int step = -400; step <= 0; step++) {
            double p_value = kv_kolmogorov_p_value(sizes[i], pow(1.03, step));
            cr_assert(p_value >= 0 && p_value <= previous + 1e-12, "size %zu, step %d", i, step);
            previous = p_value;
        }
        cr_expect_eq(previous, 0);
    }
}

Test(binomial, matches_scipy) {
    static const struct {
        int64_t count, trials;
        double chance, tail;
    } cases[] = {{1, 8388608, 5.421010862427522e-20, 4.547474e-13},
                 {3, 100, 0.01, 0.0793732},
                 {1, 100, 0.05, 0.9940795},
                 {40, 1000, 0.001, 2.178801e-49},
                 {100, 100, 0.9, 2.65614e-05},
                 {2103000, 4194304, 0.5, 5.633799e-09},
                 {135, 268435456, 2.384185791015625e-07, 7.645617e-15},
                 {530, 1000, 0.55, 0.9036112}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double tail = kv_binomial_at_least(cases[i].count, cases[i].trials, cases[i].chance);
        cr_expect_float_eq(tail / cases[i].tail, 1, 1e-5, "case %zu gives %.7g", i, tail);
    }
}

Test(binomial, takes_certain_chances) {
    cr_expect_eq(kv_binomial_p_value(1, 10, (kv_chance){0, 0}), 0);
    cr_expect_eq(kv_binomial_p_value(0, 10, (kv_chance){0, 0}), 1);
    cr_expect_eq(kv_binomial_p_value(9, 10, (kv_chance){1, 1}), 0);
    cr_expect_eq(kv_binomial_p_value(10, 10, (kv_chance){1, 1}), 1);
    cr_expect_eq(kv_binomial_at_least(10, 10, 1), 1);
}

Test(binomial, uses_the_nearer_bound) {
    kv_chance chance = {0.25, 0.5};
    cr_expect_eq(kv_binomial_p_value(40, 100, chance), 1);
    cr_expect_float_eq(kv_binomial_p_value(10, 10, chance), 2 * pow(0.5, 10), 1e-15);
    cr_expect_float_eq(kv_binomial_p_value(0, 10, chance), 2 * pow(0.75, 10), 1e-15);
}

Test(hypergeometric, matches_scipy) {
    static const struct {
        int64_t count, population, marked, drawn;
        double p_value;
    } cases[] = {{9, 20, 10, 10, 0.001093334},
                 {0, 40, 20, 19, 3.046867e-10},
                 {5, 1000, 10, 10, 1.507426e-08},
                 {251500, 1000000, 500000, 500000, 1.99741e-09},
                 {248000, 1000000, 500000, 499000, 1.997263e-09},
                 {990, 1000, 995, 995, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double p_value = kv_hypergeometric_p_value(cases[i].count, cases[i].population,
                                                   cases[i].marked, cases[i].drawn);
        cr_expect_float_eq(p_value / cases[i].p_value, 1, 1e-5, "case %zu gives %.7g", i, p_value);
    }
}
