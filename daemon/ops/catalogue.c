#include "daemon/ops/elementwise/elementwise.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    const kv_op *ops;
} families[] = {
    {"basic", kv_basic_ops},           {"elementary", kv_elementary_ops},
    {"activation", kv_activation_ops}, {"binary", kv_arithmetic_ops},
    {"binary", kv_division_ops},       {"binary", kv_power_ops},
    {"compare", kv_comparison_ops},    {"bits", kv_bitwise_ops},
    {"select", kv_selection_ops},      {"select", kv_cast_ops},
    {"reduce", kv_reduction_ops},      {"row", kv_normalisation_ops},
    {"matrix", kv_matrix_ops},         {"sampler", kv_sampler_ops},
};
enum { FAMILY_COUNT = sizeof families / sizeof *families };

static const kv_op custom_op = {
    .name = "custom",
    .meaning = "An op outside the catalogue, judged against an uploaded expected output",
    .kind = KV_CUSTOM,
    .dtypes = KV_NUMBERS | KV_FLOAT8S | KV_BOOLS,
};

const kv_op *kv_op_at(size_t index) {
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        for (const kv_op *op = families[family].ops; op->name; op++)
            if (index-- == 0)
                return op;
    return NULL;
}

const char *kv_op_family(const kv_op *op) {
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        for (const kv_op *member = families[family].ops; member->name; member++)
            if (member == op)
                return families[family].name;
    return custom_op.name;
}

static bool is_named(const char *name, const char *aliases, const char *wanted) {
    return strcasecmp(name, wanted) == 0 || (aliases && kv_words_contain(aliases, wanted));
}

/* Drops a framework's namespace, and the underscore of PyTorch's in-place forms. */
static void strip_decoration(const char *name, char *bare, size_t size) {
    static const char *const prefixes[] = {"torch.", "nn.",   "functional.", "special.", "F.",
                                           "aten::", "aten.", "numpy.",      "np.",      "aclnn"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            name += strlen(prefixes[i]);
    size_t length = strnlen(name, size - 1);
    length -= length > 0 && name[length - 1] == '_';
    memcpy(bare, name, length);
    bare[length] = '\0';
}

const kv_op *kv_op_find(const char *name) {
    if (strncasecmp(name, "custom:", strlen("custom:")) == 0)
        return &custom_op;
    char bare[KV_NAME_SIZE];
    strip_decoration(name, bare, sizeof bare);
    for (int by_alias = 0; by_alias < 2; by_alias++) /* most jobs use the name, which is quicker */
        for (size_t family = 0; family < FAMILY_COUNT; family++)
            for (const kv_op *op = families[family].ops; op->name; op++)
                if (is_named(op->name, by_alias ? op->aliases : NULL, bare))
                    return op;
    return NULL;
}

const char *kv_spec_op_name(const kv_spec *spec) {
    return spec->op->kind == KV_CUSTOM ? spec->custom_name : spec->op->name;
}

int kv_op_param_count(const kv_op *op) {
    int count = 0;
    while (count < KV_MAX_PARAMS && op->params[count].name)
        count++;
    return count;
}

int kv_op_param_index(const kv_op *op, const char *name) {
    for (int i = 0; i < kv_op_param_count(op); i++)
        if (is_named(op->params[i].name, op->params[i].aliases, name))
            return i;
    return -1;
}

kv_dtype kv_op_default_dtype(const kv_op *op) {
    return op->dtypes & 1U << KV_FLOAT32 ? KV_FLOAT32 : (kv_dtype)__builtin_ctz(op->dtypes);
}

kv_dtype kv_op_output_dtype(const kv_op *op, kv_dtype dtype) {
    bool is_float = kv_dtypes[dtype].is_float;
    switch (op->gives) {
    case KV_GIVES_BOOL:
        return KV_BOOL;
    case KV_GIVES_INT64:
        return KV_INT64;
    case KV_GIVES_FLOAT32_FOR_INTEGERS:
        return is_float ? dtype : KV_FLOAT32;
    case KV_GIVES_INT64_FOR_INTEGERS:
        return is_float || dtype == KV_UINT64 ? dtype : KV_INT64;
    case KV_GIVES_CHOSEN:
        return dtype == KV_FLOAT32 ? KV_FLOAT16 : KV_FLOAT32;
    default:
        return dtype;
    }
}
