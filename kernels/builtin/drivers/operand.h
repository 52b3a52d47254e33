/* A tensor of any dtype and layout, read or written as blocks of lanes by row-major index. */
#pragma once

#include "kernels/builtin/kernel.h"
#include "kernels/tensor/bits.h"
#include "kernels/tensor/view.h"

typedef struct {
    kv_view view;
    kv_converter converter;
    size_t lane_size;
    kv_kernel_task cast;            /* which each read goes through, if it has a kernel */
    int64_t held_first, held_count; /* the elements that `lanes` has from the last read */
    int64_t first, end;             /* the elements that may be touched */
    char *stage;                    /* NULL, or a packed copy that stands in for those */
    _Alignas(64) uint64_t lanes[KV_CHUNK];
    uint64_t packed[KV_CHUNK];
} kv_operand;

kv_layout kv_tensor_layout(const DLTensor *tensor);

/* The same with one axis, which may count from the end, moved to `place` among the others. */
kv_layout kv_tensor_layout_moving(const DLTensor *tensor, int64_t axis, int place);

/* `layout` is the tensor's own, or a broadcast or transposition of it. */
void kv_operand_open(kv_operand *operand, const kv_kernel_task *task, const DLTensor *tensor,
                     const kv_layout *layout);

/* In the tensor's own layout. */
void kv_operand_open_whole(kv_operand *operand, const kv_kernel_task *task, const DLTensor *tensor);

/* Has lanes be the elements as they are stored. */
void kv_operand_forgo_conversion(kv_operand *operand);

/* Has reads give the lanes of the task's dtype, with each value rounded or wrapped to it. */
void kv_operand_promote(kv_operand *operand, const kv_kernel_task *task);

/* Promises that only these elements will be read, or that all of them will be written. A transposed
 * tensor then goes through a packed copy, which kv_operand_finish stores if need be, and frees. */
void kv_operand_begin(kv_operand *operand, int64_t first, int64_t count, bool is_output);
void kv_operand_finish(kv_operand *operand, bool is_output);

/* Up to KV_CHUNK elements, readable to the end of their last group and until the next read. */
const void *kv_operand_read(kv_operand *operand, int64_t first, int64_t count);

/* The elements as they are stored, or NULL if they are not neighbours in memory. */
const void *kv_operand_stored(const kv_operand *operand, int64_t first, int64_t count);

/* Where to put up to KV_CHUNK elements, with room to the end of their last group. */
void *kv_operand_target(kv_operand *operand, int64_t first, int64_t count);

/* Stores lanes in the tensor, unless they are a target that was there already. */
void kv_operand_write(kv_operand *operand, int64_t first, int64_t count, const void *lanes);

/* Copy any number of elements, and no more, between the tensor and the caller's lanes. */
void kv_operand_load(kv_operand *operand, int64_t first, int64_t count, void *lanes);
void kv_operand_store(kv_operand *operand, int64_t first, int64_t count, const void *lanes);

/* Stores one element of a float tensor. */
void kv_operand_write_real(kv_operand *operand, int64_t index, double value);

/* An element of a vector of int32 or int64. */
int64_t kv_tensor_index_at(const DLTensor *vector, int64_t index);

/* Sets one lane of an output's type to the low bits of `bits`. */
static inline void kv_set_lane(void *lanes, size_t lane_size, int64_t index, uint64_t bits) {
    if (lane_size == 8)
        memcpy((uint64_t *)lanes + index, &bits, 8);
    else
        memcpy((uint32_t *)lanes + index, &(uint32_t){(uint32_t)bits}, 4);
}

static inline int64_t kv_round_up(int64_t count, int64_t size) {
    return kv_divide_up(count, size) * size;
}
