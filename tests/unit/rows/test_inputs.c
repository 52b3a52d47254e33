#include "daemon/judge/inputs/row_values.h"
#include "tests/unit/judge/cases.h"

#include <criterion/criterion.h>
#include <math.h>
#include <xxhash.h>

static uint64_t hash_inputs(const char *op, kv_dtype dtype, kv_shape shape, uint64_t hash) {
    test_case job;
    kv_spec spec = row_spec(op, dtype, shape, 7);
    spec.generator = 1;
    case_open(&job, spec);
    for (int k = 0; k < job.spec.input_count; k++)
        hash = XXH64(job.comparison.operands.inputs[k].storage,
                     kv_tensor_bytes(&job.spec.inputs[k]), hash);
    case_close(&job);
    return hash;
}

static unsigned released_dtypes(const char *op) {
    return strcmp(op, "matmul") == 0 ? KV_FLOATS : kv_op_find(op)->dtypes;
}

Test(inputs, generator_1_never_changes) {
    static const struct {
        const char *op;
        uint64_t hash;
    } pinned[] = {{"sum", 0x33503c9e5640858dU},         {"mean", 0x5d330acd78025755U},
                  {"amax", 0x7fde33fb07c02305U},        {"amin", 0xf8378b03688d9bd0U},
                  {"argmax", 0x9a034a0259b8145cU},      {"var", 0x5a6faf03a72085b7U},
                  {"cumsum", 0x33503c9e5640858dU},      {"softmax", 0xa70b1fc40420f6b1U},
                  {"log_softmax", 0xa70b1fc40420f6b1U}, {"layer_norm", 0x56a5ed27e3c78aeeU},
                  {"rms_norm", 0x880813425c93140cU},    {"matmul", 0xed7a5dcd9c87a071U}};
    for (size_t i = 0; i < sizeof pinned / sizeof *pinned; i++) {
        uint64_t hash = 0;
        for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BOOL; dtype++)
            if (released_dtypes(pinned[i].op) & 1U << dtype) {
                hash = hash_inputs(pinned[i].op, dtype, (kv_shape){3, {2, 70, 37}}, hash);
                hash = hash_inputs(pinned[i].op, dtype, (kv_shape){2, {9, 5000}}, hash);
            }
        cr_expect_eq(hash, pinned[i].hash, "{\"%s\", %#lxU}", pinned[i].op, (unsigned long)hash);
    }
}

Test(inputs, any_element_can_be_generated_alone) {
    test_case job;
    kv_spec spec = row_spec("sum", KV_FLOAT64, (kv_shape){3, {6, 13, 7}}, 1);
    spec.param_given[0] = true;
    spec.params[0] = kv_number_integer(1);
    case_open(&job, spec);
    int differing = 0;
    for (int64_t index = 0; index < 6 * 13 * 7; index++) {
        double alone, together = kv_view_get(&job.comparison.operands.inputs[0], index).real;
        kv_rows_generate(&job.spec, 0, index, 1, &alone, NULL);
        differing += alone != together && !(isnan(alone) && isnan(together));
    }
    cr_assert_eq(differing, 0);
    case_close(&job);
}

Test(inputs, an_outputs_class_is_its_rows) {
    test_case mixed, typical;
    kv_spec spec = row_spec("softmax", KV_FLOAT32, (kv_shape){2, {5, 30}}, 2);
    spec.param_given[0] = true;
    spec.params[0] = kv_number_integer(0);
    kv_spec copy;
    kv_spec_copy(&copy, &spec);
    case_open(&mixed, copy);
    spec.input_class = KV_CLASS_TYPICAL;
    case_open(&typical, spec);
    int seen[KV_ELEMENT_CLASS_END] = {0};
    uint8_t classes[150], column[5];
    kv_rows_classes(&mixed.comparison.operands, 0, 1, 150, classes);
    kv_rows_classes(&mixed.comparison.operands, 3, 30, 5, column);
    cr_assert(column[0] == classes[3] && column[4] == classes[123]);
    for (int64_t index = 0; index < 150; index++) {
        uint8_t found = classes[index];
        bool same = kv_view_get(&mixed.comparison.operands.inputs[0], index).real ==
                    kv_view_get(&typical.comparison.operands.inputs[0], index).real;
        cr_assert(found == KV_CLASS_SPECIAL || same == (found == KV_CLASS_TYPICAL));
        seen[found]++;
    }
    cr_assert(seen[KV_CLASS_TYPICAL] && seen[KV_CLASS_WIDE] && seen[KV_CLASS_SPECIAL]);
    case_close(&mixed);
    case_close(&typical);
}
