#include "daemon/ops/rows/exact.h"

/* A pair takes what it can hold without rounding, and MPFR the rest. That is seldom anything, and
 * so a long row costs nanoseconds for each element. */
static void add_value(mpfr_t sum, kv_pair *held, double value) {
    if (!(fabs(value) < 0x1p1000)) {
        mpfr_add_d(sum, sum, value, MPFR_RNDN);
        return;
    }
    kv_pair highs = kv_two_sum(held->high, value), lows = kv_two_sum(held->low, highs.low);
    *held = (kv_pair){highs.high, lows.high};
    if (lows.low != 0)
        mpfr_add_d(sum, sum, lows.low, MPFR_RNDN);
}

static void release(mpfr_t sum, kv_pair held) {
    mpfr_add_d(sum, sum, held.high, MPFR_RNDN);
    mpfr_add_d(sum, sum, held.low, MPFR_RNDN);
}

void kv_exact_add(mpfr_t sum, const double *values, int64_t count) {
    kv_pair held = {0};
    for (int64_t i = 0; i < count; i++)
        add_value(sum, &held, values[i]);
    release(sum, held);
}

static void add_extreme_product(mpfr_t sum, double a, double b) {
    MPFR_DECL_INIT(product, 106);
    mpfr_set_d(product, a, MPFR_RNDN);
    mpfr_mul_d(product, product, b, MPFR_RNDN);
    mpfr_add(sum, sum, product, MPFR_RNDN);
}

void kv_exact_add_products(mpfr_t sum, const double *a, const double *b, int64_t count) {
    kv_pair highs = {0}, lows = {0};
    for (int64_t i = 0; i < count; i++) {
        kv_pair product = kv_two_product(a[i], b[i]);
        bool unrounded = fabs(product.high) > 0x1p-960 || a[i] == 0 || b[i] == 0;
        if (unrounded && isfinite(product.high)) {
            add_value(sum, &highs, product.high);
            add_value(sum, &lows, product.low);
        } else {
            add_extreme_product(sum, a[i], b[i]);
        }
    }
    release(sum, highs);
    release(sum, lows);
}

void kv_exact_round(mpfr_t result, const mpfr_t value) {
    int direction = mpfr_set(result, value, MPFR_RNDZ);
    if (direction == 0 || mpfr_min_prec(result) == mpfr_get_prec(result))
        return;
    if (direction < 0)
        mpfr_nextabove(result);
    else
        mpfr_nextbelow(result);
}
