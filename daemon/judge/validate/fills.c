#include "daemon/judge/validate/parts.h"

#include <inttypes.h>
#include <math.h>

static bool check_values(const kv_tensor_spec *tensor, kv_error *error) {
    if (tensor->value_count == 0)
        return kv_invalid(error, "/values", "values needs at least one value");
    for (int64_t i = 0; i < tensor->value_count; i++)
        if (!kv_number_fits(tensor->values[i], tensor->dtype)) {
            kv_invalid(error, "", "%s is not a value of %s",
                       kv_number_format(tensor->values[i], KV_FLOAT64).text,
                       kv_dtypes[tensor->dtype].name);
            return kv_error_within(error, "/values/%" PRId64, i);
        }
    return true;
}

static bool check_bits(const kv_tensor_spec *tensor, kv_error *error) {
    kv_dtype word =
        tensor->dtype == KV_BOOL ? KV_BOOL : kv_unsigned_of_size(kv_dtypes[tensor->dtype].size);
    for (int64_t i = 0; i < tensor->value_count; i++)
        if (!kv_number_fits(tensor->values[i], word)) {
            kv_invalid(error, "", "%s is not a bit pattern of %s",
                       kv_number_format(tensor->values[i], KV_FLOAT64).text,
                       kv_dtypes[tensor->dtype].name);
            return kv_error_within(error, "/bits/%" PRId64, i);
        }
    return true;
}

static bool check_range(const kv_tensor_spec *tensor, kv_error *error) {
    const kv_dtype_traits *traits = &kv_dtypes[tensor->dtype];
    const char *name = kv_fill_names[tensor->fill];
    const kv_number *range = tensor->range;
    kv_dtype whole = tensor->dtype == KV_UINT64 && range[0].integer >= 0 ? KV_UINT64 : KV_INT64;
    for (int end = 0; end < 2; end++) {
        kv_number_text text = kv_number_format(range[end], KV_FLOAT64);
        if (!isfinite(range[end].real))
            return kv_invalid(error, "", "%s needs finite numbers, not %s", name, text.text);
        if (tensor->fill == KV_FILL_NORMAL)
            continue;
        if (tensor->fill == KV_FILL_INTEGERS && !kv_number_fits(range[end], whole))
            return kv_invalid(error, "", "integers needs whole numbers, not %s", text.text);
        if (!kv_number_fits(range[end], tensor->dtype) ||
            !isfinite(kv_number_round(range[end], tensor->dtype).real))
            return kv_invalid(error, "", "%s reaches %s, which is not a value of %s", name,
                              text.text, traits->name);
    }
    if (tensor->fill == KV_FILL_NORMAL)
        return range[1].real >= 0 ||
               kv_invalid(error, "", "normal's standard deviation is negative");
    if (kv_number_is_below(range[1], range[0]))
        return kv_invalid(error, "", "%s's low end is above its high end", name);
    return true;
}

bool kv_fill_validate(kv_tensor_spec *tensor, kv_error *error) {
    switch (tensor->fill) {
    case KV_FILL_VALUES:
        return check_values(tensor, error);
    case KV_FILL_BITS:
        return check_bits(tensor, error);
    case KV_FILL_UNIFORM:
    case KV_FILL_NORMAL:
    case KV_FILL_INTEGERS:
        return check_range(tensor, error) ||
               kv_error_within(error, "/%s", kv_fill_names[tensor->fill]);
    default:
        return true;
    }
}
