#include "daemon/definition/graph/codes.h"

#include "kernels/tensor/bits.h"

#include <float.h>
#include <math.h>

const kv_element_kind kv_element_kinds[] = {
    {"e2m1", 4, 1, 1, -6, 6, true, KV_FLOAT8_E4M3FN},
    {"e2m3", 6, 3, 1, -7.5, 7.5, true, KV_FLOAT8_E4M3FN},
    {"e3m2", 6, 2, 0x1p-2, -28, 28, true, KV_FLOAT8_E4M3FN},
    {"e4m3", 8, 3, 0x1p-6, -448, 448, true, KV_FLOAT8_E4M3FN},
    {"e5m2", 8, 2, 0x1p-14, -57344, 57344, true, KV_FLOAT8_E5M2},
    {"e8m0", 8, 0, 0x1p-127, 0x1p-127, 0x1p127, true, KV_BFLOAT16},
    {"e5m10", 16, 10, 0x1p-14, -65504, 65504, false, KV_FLOAT16},
    {"e8m23", 32, 23, FLT_MIN, -FLT_MAX, FLT_MAX, false, KV_FLOAT32},
    {"int8", 8, 8, 0x1p8, -128, 127, true, KV_INT8},
    {"uint4", 4, 4, 0x1p4, 0, 15, true, KV_UINT8},
    {0}};

/* The gap between the kind's values around x. */
static double step_at(const kv_element_kind *kind, double x) {
    return kv_larger(kv_binade(x), kind->min_normal) * kv_power_of_two(-kind->mantissa_bits);
}

static bool is_field(double word, double first, double width) {
    return fabs(word) < 0x1p53 && first >= 0 && first < 53 && width >= 0 && width < 53;
}

static void take_fields(const kv_map_block *block) {
    const double *words = block->x[0], *firsts = block->x[1], *widths = block->x[2];
    for (int64_t i = 0; i < block->count; i++)
        block->y[i] = is_field(words[i], firsts[i], widths[i])
                          ? (double)((uint64_t)(int64_t)words[i] >> (int)firsts[i] &
                                     ((UINT64_C(1) << (int)widths[i]) - 1))
                          : NAN;
}

static void spread_fields(const kv_map_block *block, double *radius) {
    for (int64_t i = 0; i < block->count; i++)
        radius[i] = block->r[1][i] + block->r[2][i] > 0 ? INFINITY
                    : block->r[0][i] > 0                ? exp2(block->x[2][i])
                                                        : 0;
}

const kv_map kv_bit_field_map = {"bit_field", KV_STEPS, take_fields, spread_fields};

/* NaN for the codes of infinities and NaNs. E8M0 has neither a sign nor subnormals. */
static double value_of(const kv_element_kind *kind, double code) {
    if (!(code >= 0 && code < kv_power_of_two(kind->bits)))
        return NAN;
    if (kind->mantissa_bits == 0)
        return code < 255 ? kv_power_of_two((int64_t)code - 127) : NAN;
    int64_t sign = INT64_C(1) << (kind->bits - 1), one = INT64_C(1) << kind->mantissa_bits;
    int64_t magnitude = (int64_t)code & (sign - 1),
            binades = kv_max((magnitude >> kind->mantissa_bits) - 1, 0);
    double size = (double)(magnitude - binades * one) * kind->min_normal *
                  kv_power_of_two(binades - kind->mantissa_bits);
    return size > kind->high ? NAN : (int64_t)code & sign ? -size : size;
}

static void read_codes(const kv_map_block *block) {
    const kv_element_kind *kind = &kv_element_kinds[(int)block->params[0]];
    for (int64_t i = 0; i < block->count; i++)
        block->y[i] = value_of(kind, block->x[0][i]);
}

/* Codes follow their values' order only while the sign stays. */
static void spread_codes(const kv_map_block *block, double *radius) {
    const kv_element_kind *kind = &kv_element_kinds[(int)block->params[0]];
    for (int64_t i = 0; i < block->count; i++) {
        double code = block->x[0][i], reach = block->r[0][i];
        double below = value_of(kind, code - reach), above = value_of(kind, code + reach);
        radius[i] = isunordered(below, above) || !signbit(below) != !signbit(above)
                        ? INFINITY
                        : fmax(fabs(above - block->y[i]), fabs(below - block->y[i]));
    }
}

const kv_map kv_from_bits_map = {"from_bits", KV_STEPS, read_codes, spread_codes};

static double code_of(const kv_element_kind *kind, double value) {
    double size = fmin(fabs(value), kind->high);
    int binades = ilogb(kv_larger(size, kind->min_normal) / kind->min_normal);
    if (kind->mantissa_bits == 0)
        return binades;
    return binades * kv_power_of_two(kind->mantissa_bits) + rint(size / step_at(kind, size)) +
           (signbit(value) ? kv_power_of_two(kind->bits - 1) : 0);
}

static void write_codes(const kv_map_block *block) {
    const kv_element_kind *kind = &kv_element_kinds[(int)block->params[0]];
    for (int64_t i = 0; i < block->count; i++)
        block->y[i] = isfinite(block->x[0][i]) ? code_of(kind, block->x[0][i]) : NAN;
}

const kv_map kv_to_bits_map = {"to_bits", KV_STEPS, .compute = write_codes};

/* The operands are float32 or narrower, so their product is exact in a double. */
KV_HOT static void multiply_add(const kv_map_block *block) {
    const double *a = block->x[0], *b = block->x[1], *c = block->x[2];
    double *restrict y = block->y;
    for (int64_t i = 0, count = block->count; i < count; i++)
        y[i] = (float)(a[i] * b[i] - (0 - c[i])); /* so that a c of 0 keeps a product of -0 */
}

static void spread_multiply_add(const kv_map_block *block, double *radius) {
    for (int64_t i = 0; i < block->count; i++) {
        double moved = (fabs(block->x[0][i]) + block->r[0][i]) * block->r[1][i] +
                       block->r[0][i] * fabs(block->x[1][i]) + block->r[2][i];
        radius[i] = moved > 0 ? moved + FLT_EPSILON * (fabs(block->y[i]) + moved) : moved;
    }
}

const kv_map kv_multiply_add_map = {"multiply_add", KV_STEPS, multiply_add, spread_multiply_add};

/* A tie goes to the even value, or down or up for a `side` of -1 or 1. */
static double round_to(const kv_map_block *block, double x, int side) {
    const kv_element_kind *kind = &kv_element_kinds[(int)block->params[0]];
    x = x < 2 * kind->low ? 2 * kind->low : x > 2 * kind->high ? 2 * kind->high : x;
    double step = step_at(kind, x), steps = x / step;
    double rounded = step * (block->params[1] == KV_DOWN ? floor(steps)
                             : block->params[1] == KV_UP ? ceil(steps)
                             : side < 0                  ? ceil(steps - 0.5)
                             : side > 0                  ? floor(steps + 0.5)
                                                         : rint(steps));
    if (!kind->saturates && side == 0 && fabs(rounded) > kind->high)
        return NAN;
    return rounded < kind->low ? kind->low : rounded > kind->high ? kind->high : rounded;
}

static double end_of_choice(const kv_map_block *block, int64_t i, int side) {
    return round_to(block, block->x[0][i] + side * block->r[0][i], side);
}

static bool admits_claim(const kv_map_block *block, int64_t i) {
    double claim = block->x[1][i];
    return isfinite(claim) && (block->x[2][i] == 1 || (claim >= end_of_choice(block, i, -1) &&
                                                       claim <= end_of_choice(block, i, 1)));
}

static void round_values(const kv_map_block *block) {
    for (int64_t i = 0; i < block->count; i++) {
        double x = block->x[0][i], claim = block->x[1][i];
        double rounded = isfinite(x) ? round_to(block, x, 0) : NAN;
        block->y[i] =
            claim == rounded || (!isnan(rounded) && admits_claim(block, i)) ? claim : rounded;
    }
}

static void spread_rounding(const kv_map_block *block, double *radius) {
    for (int64_t i = 0; i < block->count; i++)
        radius[i] = kv_larger(end_of_choice(block, i, 1) - block->y[i],
                              block->y[i] - end_of_choice(block, i, -1));
}

const kv_map kv_rounding_map = {"round_to", KV_STEPS, round_values, spread_rounding};
