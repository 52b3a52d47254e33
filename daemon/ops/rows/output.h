/* Gathers results one by one into the blocks that the judge takes. */
#pragma once

#include "daemon/ops/rows/pair.h"
#include "daemon/ops/rows/rows.h"

struct kv_row_output {
    kv_reference_sink *sink;
    kv_dtype dtype;
    bool has_bound;
    bool stopped;             /* the judge wants no more */
    const uint8_t *undefined; /* for each block while it is set */
    int64_t first, step, count;
    double high[KV_BLOCK], low[KV_BLOCK], doubt[KV_BLOCK], bound[KV_BLOCK];
    int64_t integers[KV_BLOCK];
};

/* A float result. Only value.high counts if that is NaN or infinite. */
typedef struct {
    kv_pair value;
    double doubt; /* of `value` */
    double error; /* what a sound kernel may make, before it rounds to the output's dtype */
} kv_estimate;

void kv_output_open(kv_row_output *output, const kv_operands *operands, kv_reference_sink *sink);

/* Hands over what it holds, even if that is nothing. False once the judge wants no more. */
bool kv_output_flush(kv_row_output *output);

/* A block's indices rise in even steps, so any other index starts a new one. */
KV_INLINE int64_t kv_output_slot(kv_row_output *output, int64_t index) {
    if (output->count == 1 && index > output->first)
        output->step = index - output->first;
    if (output->count == KV_BLOCK ||
        (output->count > 0 && index != output->first + output->count * output->step))
        kv_output_flush(output);
    if (output->count == 0)
        output->first = index;
    return output->count++;
}

KV_INLINE void kv_output_estimate(kv_row_output *output, int64_t index, kv_estimate estimate) {
    int64_t slot = kv_output_slot(output, index);
    output->high[slot] = estimate.value.high;
    output->low[slot] = estimate.value.low;
    output->doubt[slot] = estimate.doubt;
    output->bound[slot] = estimate.error;
}

/* A result that involves no rounding, such as NaN. */
KV_INLINE void kv_output_real(kv_row_output *output, int64_t index, double value) {
    kv_output_estimate(output, index, (kv_estimate){.value = kv_pair_of(value)});
}

KV_INLINE void kv_output_integer(kv_row_output *output, int64_t index, int64_t value) {
    int64_t slot = kv_output_slot(output, index);
    output->integers[slot] = value;
}

/* A result that is one of the inputs, or a position. */
KV_INLINE void kv_output_number(kv_row_output *output, int64_t index, kv_number value) {
    if (kv_dtypes[output->dtype].is_float)
        kv_output_real(output, index, value.real);
    else
        kv_output_integer(output, index, kv_number_widened(value));
}
