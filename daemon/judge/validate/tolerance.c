#include "daemon/judge/validate/parts.h"

#include <math.h>

static bool check_limit(const char *name, kv_optional limit, double most, kv_error *error) {
    if (!limit.given)
        return true;
    if (!(limit.value >= 0) || isinf(limit.value))
        kv_invalid(error, "", "the tolerance's %s must be a finite number, 0 or more", name);
    else if (limit.value > most)
        kv_invalid(error, "", "the tolerance's %s can't be above %g", name, most);
    else
        return true;
    return kv_error_within(error, "/tolerance/%s", name);
}

/* A sampler ignores limits and named rules, so that one tolerance can serve a whole suite, and
 * other ops ignore alpha and tests. */
bool kv_tolerance_validate(const kv_spec *spec, kv_error *error) {
    const kv_tolerance *tolerance = &spec->tolerance;
    if (tolerance->alpha.given && !(tolerance->alpha.value > 0 && tolerance->alpha.value < 1))
        return kv_invalid(error, "/tolerance/alpha",
                          "the tolerance's alpha must lie between 0 and 1");
    return check_limit("ulp", tolerance->ulp, INFINITY, error) &&
           check_limit("atol", tolerance->atol, INFINITY, error) &&
           check_limit("rtol", tolerance->rtol, INFINITY, error) &&
           check_limit("max_bias", tolerance->max_bias, INFINITY, error) &&
           check_limit("max_mismatch_ratio", tolerance->max_mismatch_ratio, 1, error);
}
