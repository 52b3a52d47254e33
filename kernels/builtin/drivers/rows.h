/* One row of a reduction, scan, normalisation or sort, which its kernel walks in chunks as often as
 * it needs. `at` is a chunk's place in the row: a multiple of KV_CHUNK. An output may be an input's
 * memory, so a kernel reads a chunk for the last time before it writes there. */
#pragma once

#include "kernels/builtin/drivers/operand.h"

struct kv_kernel_row {
    const kv_kernel_task *task;
    int64_t index, length;
    int64_t output_lengths[KV_KERNEL_OUTPUTS]; /* each one's elements for a row */
    void *scratch;
    bool lacks_memory;
    kv_operand inputs[KV_KERNEL_INPUTS], outputs[KV_KERNEL_OUTPUTS];
};

static inline int64_t kv_row_count(const kv_kernel_row *row, int64_t at) {
    return kv_min(KV_CHUNK, row->length - at);
}

const void *kv_row_read(kv_kernel_row *row, int64_t at);

/* A later input, which is the same for every row. NULL if the call has none. */
const void *kv_row_read_shared(kv_kernel_row *row, int input, int64_t at);

/* For outputs that have a row: as kv_operand_target and kv_operand_write. */
void *kv_row_target(kv_kernel_row *row, int output, int64_t at);
void kv_row_write(kv_kernel_row *row, int output, int64_t at, const void *lanes);

/* For outputs that have one value, in their lane type. */
static inline void kv_row_write_result(kv_kernel_row *row, int output, const void *lane) {
    kv_operand_write(&row->outputs[output], row->index, 1, lane);
}

/* The same, wrapping to any integer dtype. Does nothing if the call lacks the output. */
static inline void kv_row_write_integer(kv_kernel_row *row, int output, int64_t value) {
    if (output >= row->task->call->output_count)
        return;
    uint64_t lane = 0;
    kv_set_lane(&lane, row->outputs[output].lane_size, 0, (uint64_t)value);
    kv_row_write_result(row, output, &lane);
}

/* Memory that the rows of a part share, so each asks for the same size. NULL fails the call. */
void *kv_row_scratch(kv_kernel_row *row, size_t bytes);
