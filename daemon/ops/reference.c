#include "daemon/ops/reference.h"

#include "kernels/tensor/bits.h"

int64_t kv_count_element_chunks(const kv_operands *operands) {
    return kv_divide_up(kv_shape_elements(&kv_wanted_output(operands)->shape), KV_CHUNK);
}

/* An integer dtype's span is a mask of its bits. */
KV_HOT void kv_wrap_integers(kv_dtype dtype, int64_t *integers, int64_t count) {
    uint64_t least = (uint64_t)kv_dtypes[dtype].min, span = kv_integer_top(dtype) - least;
    for (int64_t i = 0; i < count; i++)
        integers[i] = dtype == KV_BOOL
                          ? integers[i] != 0
                          : (int64_t)((((uint64_t)integers[i] - least) & span) + least);
}
