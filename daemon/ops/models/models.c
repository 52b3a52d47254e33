#include "daemon/ops/models/models.h"

#include <math.h>

bool kv_param_is_within(const char *name, kv_number value, double least, double most,
                        kv_error *error) {
    if (isfinite(value.real) && value.real >= least && value.real <= most)
        return true;
    if (!isfinite(value.real))
        kv_invalid(error, "", "%s must be finite", name);
    else if (value.real < least)
        kv_invalid(error, "", "%s must be at least %.10g, not %g", name, least, value.real);
    else
        kv_invalid(error, "", "%s must be at most %.10g, not %g", name, most, value.real);
    return kv_error_within(error, "/params/%s", name);
}
