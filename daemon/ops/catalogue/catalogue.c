#include "daemon/ops/catalogue/catalogue.h"

#include "daemon/ops/catalogue/backward.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "daemon/ops/models/models.h"
#include "daemon/ops/quantised/quantised.h"
#include "daemon/ops/rows/references.h"
#include "daemon/ops/samplers/sampler.h"

#include <pthread.h>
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
    {"reduce", kv_reduction_ops},      {"reduce", kv_ranking_ops},
    {"row", kv_normalisation_ops},     {"matrix", kv_matrix_ops},
    {"sampler", kv_sampler_ops},       {"model", kv_attention_ops},
    {"model", kv_layer_ops},           {"model", kv_training_ops},
    {"window", kv_convolution_ops},    {"window", kv_pool_ops},
};
enum { FAMILY_COUNT = sizeof families / sizeof *families };

static const kv_op custom_op = {
    .name = "custom",
    .meaning = "An op outside the catalogue, judged against an uploaded expected output",
    .signature = &kv_no_inputs,
    .is_custom = true,
    .dtypes = KV_NUMBERS | KV_FLOAT8S | KV_BOOLS,
};

const kv_op *kv_op_at(size_t index) {
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        for (const kv_op *op = families[family].ops; op->name; op++)
            if (index-- == 0)
                return op;
    return kv_quantised_at(index);
}

const char *kv_op_family(const kv_op *op) {
    if (kv_format_of(op))
        return "quantised";
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        for (const kv_op *member = families[family].ops; member->name; member++)
            if (member == op || member == op->forward)
                return families[family].name;
    return custom_op.name;
}

enum { MOST_OPS = 256 };
static struct {
    kv_arena arena;
    const kv_op *ops[MOST_OPS]; /* in the catalogue's order, or NULL */
} backward;

static void make_backward_ops(void) {
    kv_error error;
    for (size_t i = 0; i < MOST_OPS && kv_op_at(i); i++)
        backward.ops[i] = kv_backward_new(&backward.arena, kv_op_at(i), &error);
}

const kv_op *kv_op_backward(const kv_op *op) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_backward_ops);
    for (size_t i = 0; i < MOST_OPS; i++)
        if (backward.ops[i] && backward.ops[i]->forward == op)
            return backward.ops[i];
    return NULL;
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
                if (kv_is_named(op->name, by_alias ? op->aliases : NULL, bare))
                    return op;
    if (kv_quantised_find(bare))
        return kv_quantised_find(bare);
    size_t length = strlen(bare), suffix = strlen(KV_BACKWARD_SUFFIX);
    if (length <= suffix || strcasecmp(bare + length - suffix, KV_BACKWARD_SUFFIX) != 0)
        return NULL;
    bare[length - suffix] = '\0';
    return kv_op_backward(kv_op_find(bare));
}
