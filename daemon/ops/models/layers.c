/* The layers around attention: gates, norms, projections and lookups. */
#include "daemon/ops/models/models.h"

#include <math.h>

#define EPS(usual)                                                                                 \
    {                                                                                              \
        "eps", "epsilon", KV_PARAM_REAL, usual, "Added under the square root",                     \
            KV_POINTS(1e-12, 1e-3, 0.25)                                                           \
    }

static bool check_eps(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return kv_param_is_within("eps", params[0], 0, INFINITY, error);
}

static const kv_signature gating = {
    KV_TENSORS(2, {"gate", .shape = "batch... n"}, {"up", .shape = "batch... n"}),
    KV_TENSORS(1, {"y", "batch... n", .dtype = KV_WIDENED}), .usual_rank = 2};

static const kv_signature add_rms_norm = {KV_TENSORS(3, {"x", .shape = "batch... n"},
                                                     {"residual", .shape = "batch... n"},
                                                     {"weight", "n", .dtype = KV_WIDENED}),
                                          KV_TENSORS(2, {"y", "batch... n", .dtype = KV_WIDENED},
                                                     {"total", "batch... n", .dtype = KV_WIDENED}),
                                          .usual_rank = 2};

const kv_op kv_layer_ops[] = {
    {.name = "swiglu",
     .aliases = "silu_and_mul",
     .meaning = "silu(gate) * up",
     .signature = &gating,
     .dtypes = KV_FLOATS,
     .steps = KV_STEP_LIST("y = silu(gate) * up")},
    {.name = "add_rms_norm",
     .aliases = "fused_add_rms_norm",
     .meaning = "The rms_norm of x + residual, and that sum",
     .signature = &add_rms_norm,
     .dtypes = KV_FLOATS,
     .params = {EPS(1e-6)},
     .check_params = check_eps,
     .steps = KV_STEP_LIST("total = x + residual", "y = rms_norm(total, weight, eps)")},
    {0}};
