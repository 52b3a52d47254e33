/* The support check: no NaN or value out of range, and no more infinities than overflow explains.
 */
#pragma once

#include "daemon/judge/sampler/census.h"
#include "daemon/model/result.h"

kv_finding kv_support_test(const kv_draws *draws, const kv_census *census);

/* For a sample that failed: fills `worst` with its first offending elements, and names the first
 * in the finding. */
void kv_support_locate(const kv_draws *draws, const kv_census *census, kv_finding *finding,
                       kv_result *result, const kv_shape *shape);
