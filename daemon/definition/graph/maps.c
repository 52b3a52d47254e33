#include "daemon/definition/graph/maps.h"

#include "daemon/ops/elementwise/elementwise.h"
#include "daemon/ops/elementwise/fast_screens.h"
#include "kernels/tensor/bits.h"
#include "kernels/tensor/convert.h"

#include <math.h>

/* Defines a loop over a block, in which a, b and c are the operands and ra, rb and rc their radii.
 * Operands past a function's last repeat its first. */
#define LOOP(name, formula)                                                                        \
    KV_HOT static void name(const kv_map_block *block) {                                           \
        const double *as = block->x[0], *bs = block->x[1], *cs = block->x[2];                      \
        double *restrict ys = block->y;                                                            \
        for (int64_t i = 0, count = block->count; i < count; i++) {                                \
            __attribute__((unused)) double a = as[i], b = bs[i], c = cs[i];                        \
            ys[i] = formula;                                                                       \
        }                                                                                          \
    }
#define RADIUS(name, formula)                                                                      \
    KV_HOT static void name(const kv_map_block *block, double *restrict radius) {                  \
        const kv_map_block in = *block;                                                            \
        for (int64_t i = 0; i < in.count; i++) {                                                   \
            __attribute__((unused)) double a = in.x[0][i], b = in.x[1][i], c = in.x[2][i],         \
                                           ra = in.r[0][i], rb = in.r[1][i], rc = in.r[2][i],      \
                                           y = in.y[i];                                            \
            radius[i] = formula;                                                                   \
        }                                                                                          \
    }

/* NaN stands for "undefined", so every function passes it on. */
KV_INLINE double unless_nan(double a, double b, double result) {
    return isunordered(a, b) ? NAN : result;
}

KV_INLINE double choice_radius(double chosen, double own, double other, double others,
                               bool unsure) {
    return unsure ? kv_larger(own, chosen == other ? others : fabs(chosen - other) + others) : own;
}

LOOP(copy, a)
LOOP(negate, -a)
LOOP(magnitude, fabs(a))
LOOP(add, a + b)
LOOP(subtract, a - b)
LOOP(multiply, (a * b))
LOOP(divide, a / b)
LOOP(maximum, unless_nan(a, b, a > b ? a : b))
LOOP(minimum, unless_nan(a, b, a < b ? a : b))
LOOP(choose, unless_nan(a, a, a != 0 ? b : c))
LOOP(is_less, unless_nan(a, b, a < b))
LOOP(is_at_most, unless_nan(a, b, a <= b))
LOOP(is_equal, unless_nan(a, b, a == b))
LOOP(is_above, unless_nan(a, b, a == b ? c : a > b))
LOOP(root, sqrt(a))
LOOP(inverse_root, 1 / sqrt(a))

RADIUS(same_radius, ra)
RADIUS(sum_radius, ra + rb)
RADIUS(product_radius, (fabs(a) + ra) * rb + ra * fabs(b))
RADIUS(quotient_radius, fabs(b) > rb ? (ra + fabs(y) * rb) / (fabs(b) - rb) : INFINITY)
RADIUS(maximum_radius, kv_larger(ra - (y - a), rb - (y - b)))
RADIUS(minimum_radius, kv_larger(ra - (a - y), rb - (b - y)))
RADIUS(choose_radius,
       a != 0 ? choice_radius(b, rb, c, rc, ra > 0) : choice_radius(c, rc, b, rb, ra > 0))
RADIUS(comparison_radius, ra + rb > 0 && fabs(a - b) <= ra + rb)

RADIUS(kink_radius, a == b ? 1 - y : fabs(a - b) <= ra + rb)

const kv_map kv_kink_map = {"step", KV_KINKS, is_above, kink_radius};

static void exponential(const kv_map_block *block) {
    kv_exp_block(block->x[0], block->count, block->is_wide, block->y);
}

KV_HOT static void logistic(const kv_map_block *block) {
    double *y = block->y;
    negate(block);
    kv_exp_block(y, block->count, block->is_wide, y);
    for (int64_t i = 0, count = block->count; i < count; i++)
        y[i] = 1 / (1 + y[i]);
}

/* Any other op of the catalogue is a curve. */
static const kv_map maps[] = {{"cast", KV_SELECTS, copy, same_radius},
                              {"neg", KV_SELECTS, negate, same_radius},
                              {"abs", KV_SELECTS, magnitude, same_radius},
                              {"maximum", KV_SELECTS, maximum, maximum_radius},
                              {"minimum", KV_SELECTS, minimum, minimum_radius},
                              {"where", KV_SELECTS, choose, choose_radius},
                              {"add", KV_ADDS, add, sum_radius},
                              {"sub", KV_ADDS, subtract, sum_radius},
                              {"mul", KV_SCALES, multiply, product_radius},
                              {"true_divide", KV_SCALES, divide, quotient_radius},
                              {"lt", KV_STEPS, is_less, comparison_radius},
                              {"le", KV_STEPS, is_at_most, comparison_radius},
                              {"eq", KV_STEPS, is_equal, comparison_radius},
                              {"sign", .kind = KV_STEPS},
                              {"ceil", .kind = KV_STEPS},
                              {"floor", .kind = KV_STEPS},
                              {"round", .kind = KV_STEPS},
                              {"trunc", .kind = KV_STEPS},
                              {"heaviside", .kind = KV_STEPS},
                              {"copysign", .kind = KV_STEPS},
                              {"bitwise_and", .kind = KV_STEPS},
                              {"bitwise_or", .kind = KV_STEPS},
                              {"bitwise_xor", .kind = KV_STEPS},
                              {"bitwise_not", .kind = KV_STEPS},
                              {"floor_divide", .kind = KV_WRAPS},
                              {"remainder", .kind = KV_WRAPS},
                              {"fmod", .kind = KV_WRAPS},
                              {"exp", KV_CURVES, .compute = exponential},
                              {"sigmoid", KV_CURVES, .compute = logistic},
                              {"sqrt", KV_CURVES, .compute = root},
                              {"rsqrt", KV_CURVES, .compute = inverse_root},
                              {NULL, .kind = KV_CURVES}};

const kv_map *kv_map_of(const kv_op *op) {
    const kv_map *map = maps;
    while (map->name && strcmp(map->name, op->name) != 0)
        map++;
    return map;
}

/* The catalogue's quick screens for narrow dtypes hold on any double only where they are smooth. */
static kv_dtype screen_dtype(const kv_function *function, const kv_map_block *block) {
    if (!kv_dtypes[function->operands].is_float)
        return function->operands == KV_BOOL ? KV_BOOL : KV_INT64;
    return function->map->kind == KV_CURVES && !block->is_wide ? KV_FLOAT32 : KV_FLOAT64;
}

static void apply_catalogue(const kv_function *function, const kv_map_block *block) {
    kv_dtype dtype = screen_dtype(function, block);
    kv_tensor_spec tensors[KV_MAX_OPERANDS + 1];
    kv_spec spec = {
        function->op,
        .dtype = dtype,
        .input_count = function->arity,
        .output_count = 1,
        .tensors = tensors,
        .outputs = tensors + function->arity,
        .params = {kv_number_real(function->params[0]), kv_number_real(function->params[1])}};
    kv_arguments arguments;
    kv_estimates estimates;
    arguments.spec = &spec;
    arguments.count = block->count;
    spec.outputs->dtype = dtype;
    for (int k = 0; k < function->arity; k++) {
        tensors[k].dtype = dtype;
        memcpy(arguments.reals[k], block->x[k], (size_t)block->count * sizeof(double));
        for (int64_t i = 0; !kv_dtypes[dtype].is_float && i < block->count; i++)
            arguments.integers[k][i] = fabs(block->x[k][i]) < 0x1p63 ? (int64_t)block->x[k][i] : 1;
    }
    kv_reference_block found = kv_elementwise_screen(&arguments, &estimates);
    for (int64_t i = 0; i < block->count; i++)
        block->y[i] = found.undefined && found.undefined[i]
                          ? NAN
                          : unless_nan(block->x[0][i], block->x[1][i],
                                       found.integers ? (double)found.integers[i] : found.high[i]);
}

/* An infinity that was there stays, as in a mask. One that arises is out of the domain. */
KV_HOT static void undefine_new_infinities(const kv_map_block *block) {
    const double *a = block->x[0], *b = block->x[1];
    double *restrict y = block->y;
    int64_t count = block->count, infinities = 0;
    for (int64_t i = 0; i < count; i++)
        infinities += fabs(y[i]) == INFINITY;
    for (int64_t i = 0; infinities && i < count; i++)
        y[i] = ((fabs(y[i]) == INFINITY) & (fabs(a[i]) < INFINITY) & (fabs(b[i]) < INFINITY))
                   ? NAN
                   : y[i];
}

/* A cast to an 8-bit float is the point of its step, so it really rounds. */
static void quantise(const kv_function *function, const kv_map_block *block) {
    for (int64_t i = 0; i < block->count; i++)
        block->y[i] = kv_round_to(function->result, block->x[0][i]);
}

static void compute(const kv_function *function, const kv_map_block *block) {
    if (function->map == &kv_quantising_map)
        quantise(function, block);
    else if (function->map->compute)
        function->map->compute(block);
    else
        apply_catalogue(function, block);
}

const kv_map kv_quantising_map = {"cast", .kind = KV_STEPS};

void kv_function_apply(const kv_function *function, const kv_map_block *block) {
    compute(function, block);
    if (function->map->kind != KV_SELECTS)
        undefine_new_infinities(block);
}

/* `side` is -1, 1, or 0 for as near to zero as the radius reaches: poles and cusps lie there. */
KV_HOT static bool move(const double *x, const double *r, int64_t count, int side,
                        double *restrict moved) {
    int64_t changed = 0;
    for (int64_t i = 0; i < count; i++) {
        moved[i] = side ? x[i] + side * r[i] : fabs(x[i]) <= r[i] ? copysign(0, x[i]) : x[i];
        changed += moved[i] != x[i];
    }
    return changed > 0;
}

KV_HOT static void widen(double *restrict radius, const double *y, const double *moved,
                         int64_t count) {
    for (int64_t i = 0; i < count; i++)
        radius[i] = kv_larger(fabs(moved[i] - y[i]), radius[i]);
}

/* Each operand's effect is found alone, and they add up. */
KV_HOT static void add_effect(const kv_function *function, const kv_map_block *block, int k,
                              double *radius) {
    _Alignas(64) double moved[KV_BLOCK] = {0}, results[KV_BLOCK] = {0}, effect[KV_BLOCK] = {0};
    kv_map_block trial = *block;
    trial.y = results;
    for (int other = 0; other < KV_MAX_OPERANDS; other++)
        trial.x[other] =
            other == k || (k == 0 && other >= function->arity) ? moved : block->x[other];
    for (int side = -1; side <= 1; side++)
        if (move(block->x[k], block->r[k], block->count, side, moved)) {
            compute(function, &trial);
            widen(effect, block->y, results, block->count);
        }
    /* The ends of a long range say nothing of a function that turns, such as sin. */
    bool turns = kv_words_contain("sin cos tan remainder fmod", function->op->name);
    for (int64_t i = 0; i < block->count; i++)
        radius[i] += ((block->r[k][i] > (turns ? 0.5 : INFINITY)) | (block->r[k][i] == INFINITY))
                         ? INFINITY
                         : effect[i];
}

void kv_function_spread(const kv_function *function, const kv_map_block *block, double *radius) {
    if (function->map->radius) {
        function->map->radius(block, radius);
        return;
    }
    memset(radius, 0, (size_t)block->count * sizeof *radius);
    for (int k = 0; k < function->arity; k++)
        add_effect(function, block, k, radius);
}
