/* What a bench job needs beyond any other. */
#include "daemon/base/text.h"
#include "daemon/judge/validate/parts.h"

enum { DEFAULT_BUDGET_S = 2, MOST_BUDGET_S = 600 };

bool kv_bench_validate(kv_spec *spec, kv_error *error) {
    if (!spec->bench.wanted)
        return true;
    if (spec->bench.budget_s == 0)
        spec->bench.budget_s = DEFAULT_BUDGET_S;
    if (!spec->input_class) /* subnormals and NaNs would time a slow path */
        spec->input_class = KV_CLASS_TYPICAL;
    if (!(spec->bench.budget_s > 0 && spec->bench.budget_s <= MOST_BUDGET_S))
        return kv_invalid(error, "/bench/budget_s", "budget_s must be above 0 and at most %d",
                          MOST_BUDGET_S);
    if (spec->shape_count == 0 || kv_spec_is_exhaustive(spec))
        return kv_invalid(error, "/shapes",
                          "bench times one case, so it needs shapes, and no exhaustive inputs");
    if (spec->op->is_custom && !spec->op->steps)
        return kv_invalid(error, "/bench",
                          "bench judges calls on fresh inputs, so a custom op needs a definition");
    for (int k = 0; k < spec->input_count; k++)
        if (spec->inputs[k].fill == KV_FILL_UPLOAD)
            return kv_invalid(error, "/inputs",
                              "bench draws fresh inputs for each call, so none can be an upload");
    return !*spec->baseline || kv_is_external(spec->baseline) == kv_is_external(spec->backend) ||
           kv_invalid(error, "/baseline",
                      "the two are called in turns, so both are external, or neither is");
}
