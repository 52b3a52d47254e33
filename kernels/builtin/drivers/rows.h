/* One row of a reduction, scan or normalisation, which its kernel walks in chunks as often as it
 * needs. `at` is a chunk's place in the row: a multiple of KV_CHUNK. */
#pragma once

#include "kernels/builtin/drivers/operand.h"

struct kv_row {
    const kv_task *task;
    int64_t index, length;
    kv_operand inputs[KV_KERNEL_INPUTS], output;
};

static inline int64_t kv_row_count(const kv_row *row, int64_t at) {
    return kv_min(KV_CHUNK, row->length - at);
}

const void *kv_row_read(kv_row *row, int64_t at);

/* A later input, which is the same for every row. NULL if the call has none. */
const void *kv_row_read_shared(kv_row *row, int input, int64_t at);

/* For ops that give a whole row: as kv_operand_target and kv_operand_write. */
void *kv_row_target(kv_row *row, int64_t at);
void kv_row_write(kv_row *row, int64_t at, const void *lanes);

/* For ops that give one value, in the output's lane type. */
void kv_row_write_result(kv_row *row, const void *lane);
