#include "daemon/base/sort.h"

#include <stdlib.h>

static int by_value(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

void kv_sort_reals(double *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
}
