#include "daemon/judge/sampler/law.h"

#include "kernels/tensor/convert.h"

#include <float.h>
#include <math.h>

const double kv_impossible_chance = 0x1p-64;

/* The error allowed in any probability: eight steps of a 24-bit uniform, which also covers a fast
 * logarithm's absolute error near 1. */
static const double chance_allowance = 0x1p-21;

/* The key of infinity among whole numbers held in floats. */
static const int64_t whole_infinity = (int64_t)1 << 62;

enum { SURVEY_POINTS = 32 };

KV_INLINE int64_t clamp_key(int64_t key) {
    return kv_min(kv_max(key, INT64_MIN + 1), INT64_MAX - 1);
}

KV_INLINE int64_t whole_key(double value) {
    if (fabs(value) < 0x1p62)
        return value == (double)(int64_t)value ? (int64_t)value : 1 - whole_infinity;
    if (isnan(value))
        return whole_infinity + 1;
    return (value < 0 ? -1 : 1) * (whole_infinity - !isinf(value));
}

KV_INLINE void whole_keys(const double *restrict reals, int64_t count, int64_t *restrict keys) {
    /* Adding this leaves a small whole number in the low bits, which vectorises as a cast doesn't.
     */
    const double shifter = 0x1.8p52;
    int64_t others = 0;
    for (int64_t i = 0; i < count; i++) {
        keys[i] = (int64_t)(kv_double_bits(reals[i] + shifter) - kv_double_bits(shifter));
        others += (reals[i] + shifter - shifter != reals[i]) | !(fabs(reals[i]) < 0x1p51);
    }
    for (int64_t i = 0; others && i < count; i++)
        keys[i] = whole_key(reals[i]);
}

/* Floats order as their bits do, read as a sign and a magnitude. */
KV_INLINE void float_keys(const void *restrict packed, size_t size, int64_t count,
                          int64_t *restrict keys) {
    const char *bytes = packed;
    for (int64_t i = 0; i < count; i++) {
        if (size == 8) {
            int64_t bits;
            memcpy(&bits, bytes + i * 8, 8);
            keys[i] = clamp_key(bits < 0 ? -(bits & INT64_MAX) : bits);
        } else if (size == 4) {
            int32_t bits;
            memcpy(&bits, bytes + i * 4, 4);
            keys[i] = bits < 0 ? -(bits & INT32_MAX) : bits;
        } else {
            int16_t bits;
            memcpy(&bits, bytes + i * 2, 2);
            keys[i] = bits < 0 ? -(bits & INT16_MAX) : bits;
        }
    }
}

KV_HOT void kv_law_keys(const kv_law *law, const void *restrict packed, int64_t count,
                        int64_t *restrict keys) {
    if (!kv_dtypes[law->dtype].is_float) {
        uint64_t origin = (uint64_t)law->origin;
        kv_widen_integers(law->dtype, packed, count, keys);
        for (int64_t i = 0; i < count; i++)
            keys[i] = clamp_key((int64_t)((uint64_t)keys[i] - origin));
    } else if (law->sampler->discrete) {
        double reals[KV_BLOCK];
        kv_widen_reals(law->dtype, packed, count, reals);
        whole_keys(reals, count, keys);
    } else {
        float_keys(packed, kv_dtypes[law->dtype].size, count, keys);
    }
}

static int64_t key_of(const kv_law *law, kv_number number) {
    int64_t element, key;
    kv_number_store(law->dtype, number, &element);
    kv_law_keys(law, &element, 1, &key);
    return key;
}

/* A float dtype's value. Keys beyond the infinities' count as theirs. */
static double real_value(const kv_law *law, int64_t key) {
    uint64_t magnitude = key < 0 ? -(uint64_t)key : (uint64_t)key;
    double value = (double)magnitude;
    if (magnitude >= (uint64_t)law->infinity)
        value = INFINITY;
    else if (!law->sampler->discrete)
        kv_widen_reals(law->dtype, &magnitude, 1, &value); /* its low bytes come first */
    return key < 0 ? -value : value;
}

kv_number kv_law_value(const kv_law *law, int64_t key) {
    if (kv_dtypes[law->dtype].is_float)
        return kv_number_real(real_value(law, key));
    return kv_number_in(law->dtype, (int64_t)((uint64_t)key + (uint64_t)law->origin));
}

kv_number_text kv_law_format(const kv_law *law, int64_t key) {
    return kv_number_format(kv_law_value(law, key), law->dtype);
}

static kv_law place_support(const kv_sampler *sampler, kv_dtype dtype, const kv_number *params) {
    kv_support support = sampler->support(params);
    kv_law law = {.sampler = sampler, .dtype = dtype, .support = support, .infinity = INT64_MAX};
    memcpy(law.params, params, sizeof law.params);
    if (kv_dtypes[dtype].is_float) {
        law.infinity = key_of(&law, kv_number_real(INFINITY));
        law.first = key_of(&law, support.low);
        law.last = key_of(&law, support.high);
        law.last -= support.high_excluded && real_value(&law, law.last) >= support.high.real;
        return law;
    }
    uint64_t low = (uint64_t)kv_number_widened(support.low);
    uint64_t high = support.high_excluded ? (uint64_t)kv_number_widened(support.high) - 1
                                          : (uint64_t)kv_number_saturated(support.high, dtype);
    uint64_t origin = sampler->counts_from_low ? low + (high - low) / 2 : 0;
    law.origin = (int64_t)origin;
    law.first = clamp_key((int64_t)(low - origin));
    law.last = clamp_key((int64_t)(high - origin));
    return law;
}

/* The largest whole number that rounds to `key` or below. */
static double whole_boundary(const kv_law *law, int64_t key) {
    if (law->sampler->counts_from_low)
        return (double)key - (double)law->first;
    if (!kv_dtypes[law->dtype].is_float || key < 0)
        return (double)key;
    double value = fmin((double)key, kv_dtypes[law->dtype].max_finite);
    double spacing = fmax(kv_ulp(law->dtype, value), 1);
    double below = floor(value / spacing) * spacing, tie = below + spacing / 2;
    return spacing == 1 ? below : tie - (kv_round_to(law->dtype, tie) != below);
}

/* The point that parts the draws stored as `key` or below from the rest. */
static double boundary(const kv_law *law, int64_t key) {
    if (key >= law->infinity || key < -law->infinity)
        return key < 0 ? -INFINITY : INFINITY;
    if (law->sampler->discrete)
        return whole_boundary(law, key);
    double inner = real_value(law, key < 0 ? key + 1 : key);
    double reach = kv_ulp(law->dtype, inner) * (law->truncates ? 1 : 0.5);
    return key < 0 ? inner - reach : inner + reach;
}

/* How far arithmetic may misplace a draw: a few roundings in float32, or in float64 for it. */
static double leeway(const kv_law *law, double x) {
    if (law->sampler->discrete || isinf(x))
        return 0;
    double usual = 2 * fabs(x * (law->dtype == KV_FLOAT64 ? DBL_EPSILON : FLT_EPSILON));
    return law->sampler->leeway ? law->sampler->leeway(law->params, law->dtype, usual) : usual;
}

double kv_law_nominal_tail(const kv_law *law, int64_t key, bool upper) {
    return law->sampler->tail(law->params, boundary(law, key), upper);
}

/* Where one value is all but certain, as in bernoulli with a tiny p, the rare others are what the
 * job asks about, so their chance may at most double. The floor covers rounding in 1 - p. */
static double allowance_for(const kv_law *law) {
    if (!law->sampler->discrete)
        return chance_allowance;
    int64_t median = kv_law_quantile(law, 0.5, false);
    double others =
        kv_law_nominal_tail(law, median, true) + kv_law_nominal_tail(law, median - 1, false);
    return fmin(fmax(others, 4 * DBL_EPSILON), chance_allowance);
}

kv_law kv_law_make(const kv_sampler *sampler, kv_dtype dtype, const kv_number *params) {
    kv_law law = place_support(sampler, dtype, params);
    law.allowance = allowance_for(&law);
    return law;
}

/* The bounds that misplaced draws alone give. A kernel may saturate where others overflow. */
static kv_chance displaced_tail(const kv_law *law, int64_t key, bool upper) {
    double x = boundary(law, key), distance = leeway(law, x);
    double max = kv_dtypes[law->dtype].is_float ? kv_dtypes[law->dtype].max_finite : INFINITY;
    double left = law->sampler->tail(law->params, x < -max ? -INFINITY : x - distance, upper);
    double right = law->sampler->tail(law->params, x > max ? INFINITY : x + distance, upper);
    return upper ? (kv_chance){right, left} : (kv_chance){left, right};
}

kv_chance kv_law_tail(const kv_law *law, int64_t key, bool upper) {
    kv_chance chance = displaced_tail(law, key, upper);
    bool unbounded = isinf(upper ? law->support.high.real : law->support.low.real);
    if (unbounded && chance.high <= kv_impossible_chance)
        return chance;
    return (kv_chance){fmax(chance.low - law->allowance, 0), fmin(chance.high + law->allowance, 1)};
}

static double displaced_atom(const kv_law *law, int64_t key) {
    return displaced_tail(law, key, false).high - displaced_tail(law, key - 1, false).low;
}

double kv_law_atom(const kv_law *law, int64_t key) {
    return fmin(displaced_atom(law, key) + 2 * law->allowance, 1);
}

double kv_law_unrounded(const kv_law *law, int64_t key) {
    return law->sampler->tail(law->params, real_value(law, key), false);
}

int64_t kv_law_quantile(const kv_law *law, double chance, bool upper) {
    int64_t low = law->first, high = law->last;
    while (low < high) {
        int64_t middle = low + (int64_t)(((uint64_t)high - (uint64_t)low) / 2);
        double tail = kv_law_nominal_tail(law, middle, upper);
        if (upper ? tail <= chance : tail >= chance)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static double mean_atom(const kv_law *law) {
    double sum = 0;
    for (int i = 0; i < SURVEY_POINTS; i++)
        sum += displaced_atom(law, kv_law_quantile(law, (i + 0.5) / SURVEY_POINTS, false));
    return sum / SURVEY_POINTS;
}

double kv_law_collision(const kv_law *law) {
    return fmin(mean_atom(law) + 2 * law->allowance, 1);
}

bool kv_law_is_smooth(const kv_law *law, int64_t n) {
    if (law->sampler->discrete || kv_dtypes[law->dtype].size < 4)
        return false;
    double overflow = kv_law_nominal_tail(law, law->infinity - 1, true) +
                      kv_law_nominal_tail(law, -law->infinity, false);
    double underflow = displaced_atom(law, 0);
    return (mean_atom(law) + overflow + underflow) * sqrt((double)n) < 1e-3;
}
