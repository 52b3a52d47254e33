#include "daemon/model/pooled.h"

#include "daemon/base/text.h"

#include <complex.h>
#include <math.h>

void kv_pooled_merge(kv_pooled *total, const kv_pooled *part) {
    if (part->count > 0)
        *total = (kv_pooled){total->count + part->count, total->squares + part->squares,
                             total->lean + part->lean, part->limits};
}

double kv_pooled_rms(const kv_pooled *pool) {
    return sqrt(pool->squares / fmax(pool->count, 1));
}

double kv_pooled_bias(const kv_pooled *pool) {
    return pool->lean / fmax(pool->count, 1);
}

bool kv_pooled_is_noisy(const kv_pooled *pool) {
    return kv_pooled_rms(pool) > pool->limits.rms;
}

double kv_pooled_share(const kv_pooled *pool) {
    return pool->count > 0 ? fmax(kv_pooled_rms(pool) / pool->limits.rms,
                                  fabs(kv_pooled_bias(pool)) / pool->limits.bias)
                           : 0;
}

/* The probes are independent, so the margin of their mean is the root of the sum of their margins'
 * squares, over their count. cabs stands for hypot, which would make the wheel need glibc 2.35. */
static double join_limits(double base, double so_far, double count, double next) {
    double earlier = count > 0 ? (so_far - base) * count : 0;
    return base + cabs(__builtin_complex(earlier, next - base)) / (count + 1);
}

void kv_pooled_add_probe(kv_pooled *plan, const kv_pooled *probe) {
    if (probe->count == 0)
        return;
    kv_pooled_limits limits = {
        join_limits(KV_RMS_LIMIT, plan->limits.rms, plan->count, probe->limits.rms),
        join_limits(KV_BIAS_LIMIT, plan->limits.bias, plan->count, probe->limits.bias)};
    kv_pooled_merge(plan,
                    &(kv_pooled){1, probe->squares / probe->count, kv_pooled_bias(probe), limits});
}

void kv_pooled_describe(const kv_pooled *pool, char *text, size_t size) {
    if (kv_pooled_is_noisy(pool))
        kv_text_append(text, size,
                       "no element is far off, but together they err %.3g times as much as "
                       "rounding explains, over the limit of %.3g",
                       kv_pooled_rms(pool), pool->limits.rms);
    else
        kv_text_append(
            text, size,
            "errors lean %s zero by %.2f of what rounding explains, over the limit of %.2f",
            pool->lean < 0 ? "toward" : "away from", fabs(kv_pooled_bias(pool)), pool->limits.bias);
}
