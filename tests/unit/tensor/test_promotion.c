#include "kernels/tensor/promotion.h"

#include <criterion/criterion.h>

/* What PyTorch gives for two tensors with axes, and when the second is 0-d. */
static const struct {
    kv_dtype a, b, alike, with_scalar;
} examples[] = {
    {KV_FLOAT16, KV_BFLOAT16, KV_FLOAT32, KV_FLOAT16},
    {KV_FLOAT16, KV_FLOAT64, KV_FLOAT64, KV_FLOAT16},
    {KV_BFLOAT16, KV_INT64, KV_BFLOAT16, KV_BFLOAT16},
    {KV_INT64, KV_FLOAT16, KV_FLOAT16, KV_FLOAT16},
    {KV_INT8, KV_FLOAT64, KV_FLOAT64, KV_FLOAT64},
    {KV_UINT8, KV_INT8, KV_INT16, KV_UINT8},
    {KV_UINT8, KV_INT64, KV_INT64, KV_UINT8},
    {KV_BOOL, KV_INT8, KV_INT8, KV_INT8},
    {KV_INT16, KV_BOOL, KV_INT16, KV_INT16},
    {KV_FLOAT8_E5M2, KV_FLOAT32, KV_NO_DTYPE, KV_FLOAT8_E5M2},
    {KV_INT32, KV_FLOAT8_E4M3FN, KV_NO_DTYPE, KV_NO_DTYPE},
};

Test(promotion, agrees_with_pytorch) {
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
        kv_dtype a = examples[i].a, b = examples[i].b;
        cr_expect_eq(kv_dtype_promote(a, b), examples[i].alike, "example %zu", i);
        cr_expect_eq(kv_dtype_promote_operands(a, 1, b, 3), examples[i].alike, "example %zu", i);
        cr_expect_eq(kv_dtype_promote_operands(a, 0, b, 0), examples[i].alike, "example %zu", i);
        cr_expect_eq(kv_dtype_promote_operands(a, 2, b, 0), examples[i].with_scalar, "example %zu",
                     i);
    }
}

Test(promotion, ignores_the_order_and_keeps_a_shared_dtype) {
    for (kv_dtype a = KV_FLOAT64; a < KV_DTYPE_END; a++) {
        cr_expect_eq(kv_dtype_promote_operands(a, 1, a, 0), a);
        cr_expect_eq(kv_dtype_promote_operands(a, 1, KV_NO_DTYPE, 0), KV_NO_DTYPE);
        for (kv_dtype b = KV_FLOAT64; b < KV_DTYPE_END; b++) {
            cr_expect_eq(kv_dtype_promote(a, b), kv_dtype_promote(b, a));
            cr_expect_eq(kv_dtype_promote_operands(a, 1, b, 0),
                         kv_dtype_promote_operands(b, 0, a, 1));
        }
    }
}
