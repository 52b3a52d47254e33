#include "daemon/ops/rows/output.h"

#include "kernels/tensor/convert.h"

#include <float.h>

void kv_output_open(kv_row_output *output, const kv_spec *spec, kv_reference_sink *sink) {
    output->sink = sink;
    output->dtype = spec->output.dtype;
    output->stopped = false;
    output->first = output->count = 0;
    output->step = 1;
}

bool kv_output_flush(kv_row_output *output) {
    kv_reference_block block = {output->first, output->step, .count = output->count};
    if (kv_dtypes[output->dtype].is_float) {
        block.high = output->high;
        block.low = output->low;
        block.doubt = output->doubt;
        block.bound = output->bound;
    } else {
        block.integers = output->integers;
    }
    output->stopped = output->stopped || !output->sink->take(output->sink, &block);
    output->count = 0;
    output->step = 1;
    return !output->stopped;
}

/* A block's indices rise in even steps, so any other index starts a new one. */
static int64_t claim_slot(kv_row_output *output, int64_t index) {
    if (output->count == 1 && index > output->first)
        output->step = index - output->first;
    if (output->count == KV_BLOCK ||
        (output->count > 0 && index != output->first + output->count * output->step))
        kv_output_flush(output);
    if (output->count == 0)
        output->first = index;
    return output->count++;
}

void kv_output_real(kv_row_output *output, int64_t index, double value) {
    int64_t slot = claim_slot(output, index);
    output->high[slot] = value;
    output->low[slot] = output->doubt[slot] = output->bound[slot] = 0;
}

void kv_output_estimate(kv_row_output *output, int64_t index, kv_estimate estimate) {
    double size = fabs(estimate.value.high);
    if (!isfinite(size)) {
        kv_output_real(output, index, estimate.value.high);
        return;
    }
    /* Down here a pair's low half has underflowed. */
    if (size < 0x1p-960 && size > 0)
        estimate.doubt += 4 * DBL_TRUE_MIN;
    int64_t slot = claim_slot(output, index);
    output->high[slot] = estimate.value.high;
    output->low[slot] = estimate.value.low;
    output->doubt[slot] = estimate.doubt;
    output->bound[slot] = estimate.error + kv_ulp(output->dtype, size + estimate.error) / 2;
}

void kv_output_integer(kv_row_output *output, int64_t index, int64_t value) {
    int64_t slot = claim_slot(output, index);
    output->integers[slot] = value;
}
