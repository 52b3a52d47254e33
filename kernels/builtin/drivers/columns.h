/* Walks an op's axis for a band of neighbouring columns at once, where the axis is not the one that
 * lies together in memory. A kernel takes the band a line at a time, with a lane for each column,
 * as often as it needs. As with rows, it reads a line for the last time before it writes there. */
#pragma once

#include "kernels/builtin/drivers/operand.h"

enum { KV_BAND_WIDTH = 1024 /* the most columns in a band */ };

struct kv_kernel_band {
    const kv_kernel_task *task;
    int64_t length, width;
    int64_t matrix, matrix_width, left_edge;
    kv_operand input, outputs[KV_KERNEL_OUTPUTS];
};

/* In a line, with its padding. */
static inline int64_t kv_band_lanes(const kv_kernel_band *band) {
    return kv_in_whole_groups(band->width);
}

const void *kv_band_read(kv_kernel_band *band, int64_t line);

/* For a first output that has lines: as kv_operand_target and kv_operand_write. */
void *kv_band_target(kv_kernel_band *band, int64_t line);
void kv_band_write(kv_kernel_band *band, int64_t line, const void *lanes);

/* For outputs that have one value for each column. Does nothing if the call lacks the output. */
void kv_band_write_results(kv_kernel_band *band, int output, const void *lanes);

/* The tensors as matrices of `length` lines by `width` columns, with the op's axis moved to `place`
 * among their axes. */
typedef struct {
    int place;
    int64_t count, length, width;
} kv_matrices;

/* False if the op is better walked by rows. */
bool kv_find_matrices(const kv_kernel_task *task, kv_matrices *matrices);

/* As a driver's. */
int64_t kv_columns_count_parts(const kv_matrices *matrices);
int kv_columns_run_part(const kv_kernel_task *task, const kv_matrices *matrices, int64_t part);
