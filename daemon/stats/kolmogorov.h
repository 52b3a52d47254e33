/* The distribution of the one-sample, two-sided Kolmogorov-Smirnov statistic. */
#pragma once

#include <stdint.h>

/* The chance that n draws from a continuous distribution give `statistic` or more, to a relative
 * error under 2e-4 however far out. For a discrete distribution it is an upper bound. */
double kv_kolmogorov_p_value(int64_t n, double statistic);
