#include "daemon/ops/rows/output.h"

#include "daemon/ops/rows/bound.h"

#include <float.h>

void kv_output_open(kv_row_output *output, const kv_operands *operands, kv_reference_sink *sink) {
    output->sink = sink;
    output->dtype = kv_wanted_output(operands)->dtype;
    output->has_bound = kv_op_reference(operands->spec->op, operands->output)->has_bound;
    output->stopped = false;
    output->undefined = NULL;
    output->first = output->count = 0;
    output->step = 1;
}

/* Adds the rounding to the output's dtype, and tidies up at the ends of a double's range: a pair's
 * low half underflows early, and an error that overflowed may have met a zero. */
KV_HOT static void finish_estimates(kv_row_output *output) {
    double min_normal = kv_dtypes[output->dtype].min_normal;
    double unit = kv_dtypes[output->dtype].epsilon / 2;
    for (int64_t i = 0, count = output->count; i < count; i++) {
        double size = fabs(output->high[i]);
        double error = output->bound[i] < DBL_MAX / 4 ? output->bound[i] : DBL_MAX / 4;
        double reach = size < DBL_MAX / 2 ? size + error : DBL_MAX;
        double rounding = kv_binade(kv_larger(reach, min_normal)) * unit;
        double underflow = size > 0 && size < 0x1p-960 ? 4 * DBL_TRUE_MIN : 0;

        /* With no doubt at all, the judge would round high + low twice. */
        double remainder = 0x1p-50 * fabs(output->low[i]);
        bool finite = size < INFINITY;
        output->low[i] = finite ? output->low[i] : 0;
        output->doubt[i] = finite ? output->doubt[i] + underflow + remainder : 0;
        output->bound[i] = finite ? error + rounding : 0;
    }
}

bool kv_output_flush(kv_row_output *output) {
    kv_reference_block block = {output->first, output->step, .count = output->count,
                                .undefined = output->undefined};
    if (!kv_dtypes[output->dtype].is_float) {
        kv_wrap_integers(output->dtype, output->integers, output->count);
        block.integers = output->integers;
    } else if (output->has_bound) {
        finish_estimates(output);
        block.high = output->high;
        block.low = output->low;
        block.doubt = output->doubt;
        block.bound = output->bound;
    } else {
        block.high = output->high;
    }
    output->stopped = output->stopped || !output->sink->take(output->sink, &block);
    output->count = 0;
    output->step = 1;
    return !output->stopped;
}
