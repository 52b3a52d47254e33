#include "daemon/stats/kolmogorov.h"

#include "daemon/stats/counts.h"

#include <math.h>
#include <string.h>

/* From this n * d^2 on, crossing both bounds is a millionth as likely as crossing one. */
static const double one_sided_from = 2.2;

enum {
    EXACT_UP_TO = 2000, /* n */
    MAX_STATES = 136,   /* 2 * n * d + 1, below those two limits */
    MAX_JUMP = 18,      /* draws within 1/n of each other; 1/18! is below rounding */
    SUM_POINTS = 2048
};

/* Birnbaum and Tingey's sum. For large n its terms lie on a smooth hump that vanishes at both ends,
 * so evenly spaced ones give the same total. */
static double one_sided_tail(int64_t n, double d) {
    int64_t step = 1 + n / SUM_POINTS;
    double sum = 0;
    for (int64_t j = 0; j <= n; j += step) {
        double t = d + (double)j / (double)n;
        if (t >= 1)
            break;
        sum += exp(kv_log_choose(n, j) + (double)(j - 1) * log(t) + (double)(n - j) * log1p(-t));
    }
    return d * sum * (double)step;
}

/* Durbin's matrix, as the chances that a Poisson process stays between the bounds for one step. */
typedef struct {
    int states;
    double inside[MAX_JUMP + 1]; /* by the number of draws in the step */
    double edge[MAX_JUMP + 1];   /* the same from the first state or to the last */
    double corner;
} durbin_matrix;

static durbin_matrix build_matrix(int states, double overhang) {
    durbin_matrix matrix = {.states = states};
    for (int jump = 0; jump <= MAX_JUMP; jump++) {
        matrix.inside[jump] = jump ? matrix.inside[jump - 1] / jump : exp(-1);
        matrix.edge[jump] = matrix.inside[jump] * (1 - pow(overhang, jump));
    }
    if (states <= MAX_JUMP)
        matrix.corner = matrix.inside[states] *
                        (1 - 2 * pow(overhang, states) + pow(fmax(2 * overhang - 1, 0), states));
    return matrix;
}

static void take_step(const durbin_matrix *matrix, double *chances) {
    int last = matrix->states - 1;
    double next[MAX_STATES] = {0};
    for (int jump = 0; jump <= MAX_JUMP && jump <= last; jump++) {
        for (int from = 1; from + jump <= last; from++)
            next[from + jump - 1] += matrix->inside[jump] * chances[from];
        if (jump > 0) {
            next[jump - 1] += matrix->edge[jump] * chances[0];
            next[last] += matrix->edge[jump] * chances[last + 1 - jump];
        }
    }
    next[last] += matrix->corner * chances[0];
    memcpy(chances, next, sizeof next);
}

static double exact_cdf(int64_t n, double d) {
    double reach = (double)n * d;
    int middle = (int)reach;
    durbin_matrix matrix = build_matrix(2 * middle + 1, middle + 1 - reach);
    double chances[MAX_STATES] = {0};
    chances[middle] = 1;
    for (int64_t step = 0; step < n; step++)
        take_step(&matrix, chances);
    double log_chance_of_n_draws = (double)n * (log((double)n) - 1) - kv_log_factorial(n);
    return chances[middle] / exp(log_chance_of_n_draws);
}

/* Kolmogorov's limit at Vrbik's corrected argument, in the form that converges for small ones. */
static double asymptotic_cdf(int64_t n, double d) {
    double root = sqrt((double)n), plain = d * root;
    double z = plain + 1 / (6 * root) + (plain - 1) / (4 * (double)n);
    double sum = 0;
    for (int odd = 1; odd < 12; odd += 2)
        sum += exp(-odd * odd * M_PI * M_PI / (8 * z * z));
    return sqrt(2 * M_PI) / z * sum;
}

double kv_kolmogorov_p_value(int64_t n, double statistic) {
    double reach = (double)n * statistic;
    if (reach <= 0.5)
        return 1;
    if (statistic >= 0.5 || reach * statistic >= one_sided_from)
        return fmin(2 * one_sided_tail(n, statistic), 1);
    return 1 - (n <= EXACT_UP_TO ? exact_cdf(n, statistic) : asymptotic_cdf(n, statistic));
}
