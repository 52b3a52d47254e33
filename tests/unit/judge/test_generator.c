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
    kv_random_words(&(kv_spec){.seed = 0x0123456789abcdefU, .generator = 1}, 5, first, 400, words);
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
Test(generator, version_1s_words_are_random123s_philox) {
    for (int64_t offset = -501; offset < 100; offset += 25)
        cr_expect_eq(count_wrong_words((INT64_C(1) << 33) + offset), 0);
}

/* The algorithm as it is published: a state that steps, where the generator jumps. */
static uint64_t next_split_mix(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

Test(generator, version_2s_words_are_split_mix_64s) {
    uint64_t state = 0, words[KV_BLOCK];
    uint64_t streams = next_split_mix(&state);
    cr_expect_eq(streams, 0xe220a8397b1dcdafU);
    for (uint32_t stream = 0; stream < 3; stream++) {
        state = next_split_mix(&streams);
        for (int64_t first = 0, count = 1; count < KV_BLOCK; first += count, count += count + 1) {
            kv_random_words(&(kv_spec){.generator = 2}, stream, first, count, words);
            for (int64_t i = 0; i < count; i++)
                cr_assert_eq(words[i], next_split_mix(&state));
        }
    }
}

Test(generator, a_near_range_is_drawn_as_any_other) {
    for (int64_t i = 0; i < 20000; i++) {
        uint64_t word = i % 100 ? kv_random_word(3, 0, i) : -(uint64_t)(i / 100 % 2);
        int64_t low = -i, high = low + (int64_t)(kv_random_word(3, 1, i) >> (33 + i % 31));
        cr_assert_eq(kv_random_between_near(word, low, high), kv_random_between(word, low, high));
    }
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

static uint64_t hash_classes(const kv_op *op, unsigned dtypes, int generator) {
    uint64_t hash = 0;
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        for (kv_input_class kind = KV_CLASS_TYPICAL; dtypes & 1U << dtype && kind <= KV_CLASS_MIXED;
             kind++) {
            kv_spec spec = vector_spec(op, dtype, kind, 0);
            spec.inputs[0].shape = (kv_shape){2, {23, 37}};
            spec.generator = generator;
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
        uint64_t hash = hash_classes(op, pinned[line].dtypes, 1);
        cr_expect_eq(hash, pinned[line].hash, "{\"%s\", 0x%04x, 0x%016" PRIx64 "},", op->name,
                     op->dtypes, hash);
    }
}

Test(generator, version_1_keeps_the_wide_unsigned_types_bytes) {
    const char *ops[] = {"neg", "cast", "remainder", "pow", "sum", "amin"};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        hash = hash * 31 + hash_classes(kv_op_find(ops[i]), KV_UNSIGNED & ~(1U << KV_UINT8), 1);
    cr_expect_eq(hash, 0xafff2d8a5441053eU, "unsigned 0x%016" PRIx64, hash);
}

static uint64_t hash_other_fills(int generator) {
    uint64_t hash = 0;
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_BOOL; dtype++)
        for (kv_fill fill = KV_FILL_UNIFORM; fill <= KV_FILL_INTEGERS; fill++)
            for (kv_dtype output = KV_FLOAT16; output <= KV_INT8; output += KV_INT8 - KV_FLOAT16) {
                kv_spec spec = vector_spec(kv_op_find("cast"), dtype, KV_CLASS_NONE, 601);
                spec.generator = generator;
                spec.outputs->dtype = output;
                kv_fill_range(&spec.inputs[0], fill, 3, 96);
                kv_arrange(&spec.inputs[0], KV_STRIDED, 0);
                hash = hash_inputs(spec, hash);
            }
    return hash;
}

Test(generator, version_1_keeps_the_other_fills_bytes) {
    uint64_t hash = hash_other_fills(1);
    cr_expect_eq(hash, 0x6f7039c3c3418fddU, "fills 0x%016" PRIx64, hash);
}

/* What is particular to an op is shared with version 1, so a sample of each way to draw pins it. */
Test(generator, version_2_keeps_its_bytes) {
    const char *ops[] = {"exp", "remainder", "sum", "matmul"};
    uint64_t hash = hash_other_fills(2);
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        hash = hash * 31 + hash_classes(kv_op_find(ops[i]), KV_FLOATS, 2);
    hash = hash * 31 + hash_classes(kv_op_find("cast"), KV_INTEGERS | KV_FLOAT8S | KV_BOOLS, 2);
    cr_expect_eq(hash, 0x1f551b28015c5ba6U, "version 2 0x%016" PRIx64, hash);
}

/* The share of a wide input in each binade, for either sign. Zero is in the lowest. */
enum { BINADES = 280, WIDE_DRAWS = 60000, NOISE = 10 };
static void count_binades(kv_dtype dtype, int generator, int counts[2][BINADES]) {
    test_case it;
    kv_spec spec = vector_spec(kv_op_find("cast"), dtype, KV_CLASS_WIDE, WIDE_DRAWS);
    spec.generator = generator;
    spec.outputs->dtype = KV_FLOAT64;
    case_open(&it, spec);
    for (int64_t i = 0; i < WIDE_DRAWS; i++) {
        double value = case_input(&it, 0, i).real;
        cr_assert(isfinite(value));
        counts[value < 0][value == 0 ? 0 : ilogb(value) + 150]++;
    }
    case_close(&it);
}

/* Version 1 rounds up to half of a binade's values into the next; version 2 builds them in place.
 * The rarest binades get about 54 draws. */
Test(generator, both_versions_spread_wide_values_alike) {
    for (kv_dtype dtype = KV_FLOAT32; dtype < KV_DTYPE_END; dtype++) {
        int old[2][BINADES] = {{0}}, new[2][BINADES] = {{0}};
        if (dtype == KV_BOOL || kv_dtypes[dtype].size > 4)
            continue;
        count_binades(dtype, 1, old);
        count_binades(dtype, 2, new);
        for (int i = 0; i < 2 * BINADES; i++) {
            int before = old[i % 2][i / 2], now = new[i % 2][i / 2];
            cr_expect(before <= 3 * now + NOISE && now <= 3 * before + NOISE,
                      "%s, binade %d: %d, not %d", kv_dtypes[dtype].name, i / 2 - 150, now, before);
        }
    }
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
