/* A loss and an optimiser's step, as PyTorch defines them. */
#include "daemon/ops/models/models.h"

#include <math.h>

static bool check_loss(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return kv_param_is_within("ignore_index", params[0], INT32_MIN, INT32_MAX, error) &&
           kv_param_is_within("label_smoothing", params[1], 0, 1, error) &&
           kv_param_is_within("reduction", params[2], 0, 2, error);
}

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
    {0}};
