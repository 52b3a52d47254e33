/* A loss and an optimiser's step, as PyTorch defines them. */
#include "daemon/ops/models/models.h"

#include <math.h>

static bool check_loss(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return kv_param_is_within("ignore_index", params[0], INT32_MIN, INT32_MAX, error) &&
           kv_param_is_within("label_smoothing", params[1], 0, 1, error) &&
           kv_param_is_within("reduction", params[2], 0, 2, error);
}

static bool check_adamw(const kv_number *params, kv_dtype dtype, kv_error *error) {
    const double below_one = 1 - 1e-7;
    (void)dtype;
    return kv_param_is_within("lr", params[0], 0, INFINITY, error) &&
           kv_param_is_within("beta1", params[1], 0, below_one, error) &&
           kv_param_is_within("beta2", params[2], 0, below_one, error) &&
           kv_param_is_within("eps", params[3], 0, INFINITY, error) &&
           kv_param_is_within("weight_decay", params[4], 0, INFINITY, error) &&
           kv_param_is_within("step", params[5], 1, INT32_MAX, error);
}

/* Small params, so that a step shows in 16 bits. */
static const kv_signature adamw = {
    KV_TENSORS(4, {"param", "batch... n", .normal = {0, 0.02}}, {"gradient", .shape = "batch... n"},
               {"exp_avg", "batch... n", .dtype = KV_WIDENED},
               {"exp_avg_sq", "batch... n", KV_WIDENED, .domain = KV_POSITIVE}),
    KV_TENSORS(3, {"new_param", "batch... n", .dtype = KV_WIDENED},
               {"new_exp_avg", "batch... n", .dtype = KV_WIDENED},
               {"new_exp_avg_sq", "batch... n", KV_WIDENED, .domain = KV_POSITIVE}),
    .usual_rank = 1};

static const kv_signature cross_entropy = {
    KV_TENSORS(2, {"logits", "rows classes", .normal = {0, 2}},
               {"target", "rows", KV_INDEX_DTYPE, KV_INDEX, .range = {"0", "classes"}}),
    KV_TENSORS(1, {"loss", .dtype = KV_WIDENED}), .usual_rank = 2};

const kv_op kv_training_ops[] = {
    {.name = "cross_entropy",
     .aliases = "cross_entropy_loss",
     .meaning = "Each row's -log(softmax(logits)[target]), or their mean or sum",
     .signature = &cross_entropy,
     .dtypes = KV_FLOATS,
     .params = {{"ignore_index", NULL, KV_PARAM_INTEGER, -100,
                 "A row with this target has a loss of 0, and doesn't count towards the mean",
                 KV_POINTS(-100, -100, -100, 0, -1, 1)},
                {"label_smoothing", NULL, KV_PARAM_REAL, 0,
                 "The share of the target that is spread evenly over all classes",
                 KV_POINTS(0, 0.1, 0, 0, 0.5, 0.1)},
                {"reduction", NULL, KV_PARAM_INTEGER, 1,
                 "0 gives each row's loss, 1 their mean and 2 their sum",
                 KV_POINTS(0, 0, 2, 0, 1, 2)}},
     .usual_setting = 1,
     .check_params = check_loss,
     .steps = KV_STEP_LIST(
         "counts = target != ignore_index", "surprise = -log_softmax(logits)",
         "own = gather(surprise, 1, where(counts, target, 0)[:, None])[:, 0]",
         "smoothed = (1 - label_smoothing) * own + label_smoothing / classes * sum(surprise, 1)",
         "each = where(counts, where(label_smoothing == 0, own, smoothed), 0)",
         "loss = [each, sum(each) / sum(counts), sum(each)][reduction]")},
    /* The betas are tensors, as a kernel may round them before it takes them from 1. */
    {.name = "adamw",
     .meaning = "One step of Adam with decoupled weight decay",
     .signature = &adamw,
     .dtypes = KV_FLOATS,
     .params = {{"lr", "learning_rate", KV_PARAM_REAL, 1e-3, "The learning rate",
                 KV_POINTS(0.1, 1e-2, 3e-4, 0.5)},
                {"beta1", NULL, KV_PARAM_REAL, 0.9, "How much of exp_avg stays",
                 KV_POINTS(0.9, 0.5, 0.9, 0)},
                {"beta2", NULL, KV_PARAM_REAL, 0.999, "How much of exp_avg_sq stays",
                 KV_POINTS(0.95, 0.75, 0.999, 0.99)},
                {"eps", "epsilon", KV_PARAM_REAL, 1e-8, "Added after the square root",
                 KV_POINTS(1e-8, 0.25, 1e-6, 1e-2)},
                {"weight_decay", NULL, KV_PARAM_REAL, 1e-2,
                 "The share of param that is lost, for each unit of lr", KV_POINTS(0.1, 5, 0, 1)},
                {"step", NULL, KV_PARAM_INTEGER, 1, "The number of this step, from 1",
                 KV_POINTS(2, 3, 100000, 40)}},
     .check_params = check_adamw,
     .steps =
         KV_STEP_LIST("b1 = cast(beta1, accumulator)", "b2 = cast(beta2, accumulator)",
                      "g = cast(gradient, accumulator)", "m = cast(exp_avg, accumulator)",
                      "new_exp_avg = cast(m + (1 - b1) * (g - m), dtype(exp_avg))",
                      "kept = cast(b2 * cast(exp_avg_sq, accumulator), dtype(exp_avg_sq))",
                      "new_exp_avg_sq = cast(kept + (1 - b2) * g * g, dtype(exp_avg_sq))",
                      "root = cast(sqrt(new_exp_avg_sq), accumulator) / sqrt(1 - b2 ** step)",
                      "root = cast(root, dtype(exp_avg_sq)) + eps",
                      "change = lr / (1 - b1 ** step) * cast(new_exp_avg, accumulator) / root",
                      "new_param = cast(param * (1 - lr * weight_decay) - change, dtype(param))")},
    {0}};
