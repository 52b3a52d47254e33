#include "daemon/judge/inputs/random.h"
#include "daemon/judge/plan/arrange.h"
#include "tests/unit/judge/cases.h"
#include "tests/unit/serial_executor.h"

#include <Random123/philox.h>
#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Inlined, since the aarch64 build has no libxxhash. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

static int count_wrong_words(int64_t first) {
    uint64_t words[KV_BLOCK];
    kv_random_words(0x0123456789abcdefU, 5, first, 400, words);
    int wrong = 0;
    for (int64_t i = first; i < first + 400; i++) {
        philox4x32_ctr_t counter = {{(uint32_t)(i / 2), (uint32_t)(i >> 33), 5, 0x6b657661}};
        philox4x32_key_t key = {{0x89abcdef, 0x01234567}};
        philox4x32_ctr_t out = philox4x32(counter, key);
        wrong += words[i - first] != (out.v[i % 2 * 2] | (uint64_t)out.v[i % 2 * 2 + 1] << 32);
    }
    return wrong;
}

/* From odd and even starts: before, across and after a carry into the counter's high word. */
Test(generator, words_are_random123s_philox) {
    for (int64_t offset = -501; offset < 100; offset += 25)
        cr_expect_eq(count_wrong_words((INT64_C(1) << 33) + offset), 0);
}

Test(generator, normal_values_have_the_right_moments) {
    enum { COUNT = 100000 };
    double sum = 0, squares = 0, fourths = 0;
    for (int i = 0; i < COUNT; i++) {
        double value = kv_random_normal(kv_random_word(1, 0, i));
        sum += value;
        squares += value * value;
        fourths += value * value * value * value;
    }
    cr_expect(fabs(sum / COUNT) < 0.015 && fabs(squares / COUNT - 1) < 0.02 &&
              fabs(fourths / COUNT - 3) < 0.15);
}

static uint64_t hash_inputs(kv_spec spec, uint64_t hash) {
    test_case it;
    case_open(&it, spec);
    for (int k = 0; k < it.spec.input_count; k++)
        hash = XXH64(it.comparison.operands.inputs[k].storage, kv_tensor_bytes(&it.spec.inputs[k]),
                     hash);
    case_close(&it);
    return hash;
}

static uint64_t hash_classes(const kv_op *op, unsigned dtypes) {
    uint64_t hash = 0;
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        for (kv_input_class kind = KV_CLASS_TYPICAL; dtypes & 1U << dtype && kind <= KV_CLASS_MIXED;
             kind++) {
            kv_spec spec = vector_spec(op, dtype, kind, 0);
            spec.inputs[0].shape = (kv_shape){2, {23, 37}};
            spec.generator = 1;
            hash = hash_inputs(spec, hash);
        }
    return hash;
}

/* A failure here means that stored jobs would replay with other inputs. Add a generator version
 * instead of changing a line; a new op gets a new line. */
Test(generator, version_1_keeps_each_ops_bytes) {
    static const struct {
        const char *op;
        unsigned dtypes;
        uint64_t hash;
    } pinned[] = {
#include "tests/unit/judge/generator_v1.inc"
    };
    const kv_op *op;
    for (size_t i = 0; (op = kv_op_at(i)); i++) {
        size_t line = 0, lines = sizeof pinned / sizeof *pinned;
        while (line < lines && strcmp(pinned[line].op, op->name) != 0)
            line++;
        if (line == lines)
            continue;
        uint64_t hash = hash_classes(op, pinned[line].dtypes);
        cr_expect_eq(hash, pinned[line].hash, "{\"%s\", 0x%04x, 0x%016" PRIx64 "},", op->name,
                     op->dtypes, hash);
    }
}

Test(generator, version_1_keeps_the_wide_unsigned_types_bytes) {
    const char *ops[] = {"neg", "cast", "remainder", "pow", "sum", "amin"};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        hash = hash * 31 + hash_classes(kv_op_find(ops[i]), KV_UNSIGNED & ~(1U << KV_UINT8));
    cr_expect_eq(hash, 0xafff2d8a5441053eU, "unsigned 0x%016" PRIx64, hash);
}

Test(generator, version_1_keeps_the_other_fills_bytes) {
    uint64_t hash = 0;
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_BOOL; dtype++)
        for (kv_fill fill = KV_FILL_UNIFORM; fill <= KV_FILL_INTEGERS; fill++)
            for (kv_dtype output = KV_FLOAT16; output <= KV_INT8; output += KV_INT8 - KV_FLOAT16) {
                kv_spec spec = vector_spec(kv_op_find("cast"), dtype, KV_CLASS_NONE, 601);
                spec.generator = 1;
                spec.outputs->dtype = output;
                kv_fill_range(&spec.inputs[0], fill, 3, 96);
                kv_arrange(&spec.inputs[0], KV_STRIDED, 0);
                hash = hash_inputs(spec, hash);
            }
    cr_expect_eq(hash, 0x6f7039c3c3418fddU, "fills 0x%016" PRIx64, hash);
}

Test(generator, undefined_elements_are_never_generated) {
    const char *ops[] = {"remainder", "fmod", "floor_divide", "pow", "cast"};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        for (kv_input_class kind = KV_CLASS_TYPICAL; kind <= KV_CLASS_EXHAUSTIVE; kind++) {
            bool is_cast = strcmp(ops[i], "cast") == 0;
            test_case it;
            kv_tally tally = {0};
            kv_spec spec =
                vector_spec(kv_op_find(ops[i]), is_cast ? KV_FLOAT16 : KV_INT8, kind, 301);
            spec.outputs->dtype = KV_INT8;
            if (!is_cast && kind != KV_CLASS_EXHAUSTIVE)
                kv_spec_add_shape(&spec, (kv_shape){2, {67, 1}});
            case_open(&it, spec);
            kv_compare(&it.comparison, serial_executor(), NULL, &tally);
            cr_expect(tally.stats.undefined == 0 && tally.stats.elements > 300, "%s", ops[i]);
            case_close(&it);
        }
}

Test(generator, the_special_class_crosses_its_values) {
    const double values[] = {0, -0.0, 1, -1, INFINITY, -INFINITY, 0x1p-149, 0x1.fffffep127};
    bool met[8][8] = {{false}};
    int pairs = 0;
    test_case it;
    case_open(&it, vector_spec(kv_op_find("remainder"), KV_FLOAT32, KV_CLASS_SPECIAL, 8191));
    for (int64_t i = 0; i < 8191; i++) {
        uint64_t a = kv_double_bits(case_input(&it, 0, i).real),
                 b = kv_double_bits(case_input(&it, 1, i).real);
        for (int pair = 0; pair < 64; pair++)
            if (a == kv_double_bits(values[pair / 8]) && b == kv_double_bits(values[pair % 8]) &&
                !met[pair / 8][pair % 8])
                pairs += met[pair / 8][pair % 8] = true;
    }
    cr_expect_eq(pairs, 64);
    case_close(&it);
}
