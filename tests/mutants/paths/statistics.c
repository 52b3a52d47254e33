/* The norms with their mean and rstd, and var_mean. */
#include "kernels/tensor/convert.h"
#include "tests/mutants/paths/paths.h"

#include <math.h>

enum { NO_FAULT, WITHOUT_EPS, UNBIASED, IN_THE_INPUTS_DTYPE, FIRST_BLOCK_OF_ROWS, SHIFTED_MEAN };

typedef struct {
    double mean, scatter;
} moments;

static moments moments_of(const kv_view *input, int64_t first, int64_t length, bool centred) {
    moments found = {0};
    for (int64_t i = 0; centred && i < length; i++)
        found.mean += kv_view_get(input, first + i).real;
    found.mean /= centred ? (double)length : 1;
    for (int64_t i = 0; i < length; i++) {
        double distance = kv_view_get(input, first + i).real - found.mean;
        found.scatter += distance * distance;
    }
    return found;
}

static void store_statistics(const keval_call *call, const kv_view *input, int64_t row, int flaw) {
    int64_t length = call->inputs->ndim ? call->inputs->shape[axis_of(call)] : 1;
    bool centred = strcmp(call->op, "rms_norm") != 0;
    moments found = moments_of(input, row * length, length, centred);
    double eps = flaw == WITHOUT_EPS ? 0 : param_or(call, "eps", 0);
    double rstd = 1 / sqrt(found.scatter / (double)(length - (flaw == UNBIASED)) + eps);
    /* A mean that is taken about the first element must get that back. */
    if (flaw == SHIFTED_MEAN && length > KV_BLOCK)
        found.mean -= kv_view_get(input, row * length).real;
    for (int j = 1; j < call->output_count; j++) {
        kv_view output = view_of(&call->outputs[j]);
        double value = j == 1 && centred ? found.mean : rstd;
        store(&output, row, flaw == IN_THE_INPUTS_DTYPE ? kv_round_to(input->dtype, value) : value);
    }
}

/* Numbers: the fault, which leaves the first output alone. */
static int statistics(const keval_call *call, const int *numbers) {
    keval_call first = *call;
    first.op = strcmp(call->op, "var_mean") == 0 ? "var" : call->op;
    kv_view input = view_of(call->inputs);
    if (call->inputs->ndim > 0)
        move_axis_last(&input.layout, axis_of(call));
    int64_t rows = count_of(&call->outputs[1]);
    for (int64_t row = 0; row < (numbers[0] == FIRST_BLOCK_OF_ROWS ? kv_min(rows, 1024) : rows);
         row++)
        store_statistics(call, &input, row, numbers[0]);
    return run_soundly(&first);
}

const path statistic_paths[] = {{"statistics", statistics}, {0}};
