#include "daemon/ops/signature.h"

const char *const kv_domain_names[KV_DOMAIN_END] = {"real", "positive", "index", "mask"};

const kv_signature kv_no_inputs = {.outputs = KV_TENSORS(1, {"y", .shape = "batch... n?"}),
                                   .usual_rank = 1};

kv_dtype kv_accumulator_of(kv_dtype dtype) {
    return dtype == KV_FLOAT64 ? KV_FLOAT64 : KV_FLOAT32;
}

static kv_dtype_choice choice(kv_dtype usual, unsigned others) {
    return (kv_dtype_choice){usual, others | 1U << usual};
}

kv_dtype_choice kv_dtype_choice_of(const kv_tensor_info *tensor, kv_dtype job) {
    const unsigned bytes = 1U << KV_INT8 | 1U << KV_UINT8, all = (1U << KV_DTYPE_END) - 2;
    const kv_dtype_traits *traits = &kv_dtypes[job];
    unsigned own = 1U << job, single = traits->is_float && traits->size == 2 ? 1U << KV_FLOAT32 : 0;
    switch (tensor->dtype) {
    case KV_SAME_DTYPE:
        break;
    case KV_PROMOTED:
        return choice(job, KV_NUMBERS | KV_BOOLS);
    case KV_WIDENED:
        return choice(job, single);
    case KV_STATISTIC:
        return choice(kv_accumulator_of(job), own);
    case KV_TOTAL:
        return traits->is_float ? choice(job, single)
                                : choice(job == KV_UINT64 ? job : KV_INT64, own | 1U << KV_INT32);
    case KV_QUOTIENT:
        return choice(traits->is_float ? job : KV_FLOAT32, 0);
    case KV_FACTOR:
        return choice(job, own & bytes ? bytes : own & KV_FLOAT8S ? KV_FLOAT8S : 0);
    case KV_PRODUCT:
        if (own & KV_FLOAT8S)
            return choice(KV_BFLOAT16, 1U << KV_FLOAT16 | 1U << KV_FLOAT32);
        return traits->is_float ? choice(job, single) : choice(KV_INT32, 0);
    case KV_INDEX_DTYPE:
        return choice(KV_INT64, 1U << KV_INT32);
    case KV_BOOL_DTYPE:
        return choice(KV_BOOL, 0);
    case KV_FIXED_DTYPE:
        return choice(tensor->fixed, 0);
    case KV_STEPS_DTYPE:
        return choice(job, all);
    case KV_ANY_DTYPE:
        return choice(job == KV_FLOAT32 ? KV_FLOAT16 : KV_FLOAT32, all);
    }
    return choice(job, 0);
}
