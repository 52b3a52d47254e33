/* Samplers. An element is made from the random lane at its own row-major index, so neither the
 * layout nor the split into parts changes it. All of a lane's bits are used where they matter: in
 * the tails. */
#pragma once

#include "kernels/builtin/math/exponential.h"
#include "kernels/builtin/math/logarithm.h"
#include "kernels/builtin/math/philox.h"
#include "kernels/builtin/ops/cast.h"

#define WORD_STEP BY_WIDTH(0x1p-32F, 0x1p-64)

static void draw_bits(const kv_kernel_block *block, uint32_t stream, void *lanes) {
    philox_fill(block->task->call->seed, stream, block->first, block->count, lanes);
}

/* Uniform between -1/2 and 1/2, never 0, and as fine near 0 as the bits allow. */
KV_INLINE vreal centred_unit(vreal bits) {
    return mul_add(__builtin_convertvector((vint)bits, vreal), splat(WORD_STEP),
                   splat(WORD_STEP / 2));
}

/* -ln(u), where u is c or 1 + c for a centred c. Near 1, u - 1 is taken from c, unrounded. */
KV_INLINE vreal standard_exponential(vreal bits) {
    vreal centred = centred_unit(bits);
    log_parts parts = split_normal(centred + keep(centred < 0, splat(1)));
    parts.f = choose(parts.e == 0, centred, parts.f);
    return -natural_log(parts);
}

/* In double, as a lane may be too coarse or too small for either parameter. */
NOT_INLINED void shift_and_stretch(const kv_kernel_block *block, double location, double spread) {
    if (location == 0 && spread == 1)
        return;
    real *out = block->output;
    for (int64_t i = 0, count = kv_in_whole_groups(block->count); i < count; i++)
        out[i] = (real)(location + spread * out[i]);
}

static void sample_exponential(const kv_kernel_block *block) {
    real *out = block->output;
    draw_bits(block, 0, out);
    for (int64_t i = 0, count = block->count; i < count; i += LANES)
        store(out + i, standard_exponential(load(out + i)));
    shift_and_stretch(block, 0, 1 / block->task->params[0].value);
}

/* The spacing of the dtype's values at `value`. */
static double grid_step(double value, const kv_dtype_traits *traits) {
    double step = kv_binade(value) * traits->epsilon;
    return step > traits->min_subnormal ? step : traits->min_subnormal;
}

static double grid_floor(double value, const kv_dtype_traits *traits) {
    double step = grid_step(value, traits);
    return Sleef_floor(value / step) * step;
}

/* Clamping to values that the dtype holds keeps its rounding from leaving [low, high). */
static void sample_uniform(const kv_kernel_block *block) {
    const kv_dtype_traits *traits = &kv_dtypes[block->task->dtype];
    double low = block->task->params[0].value, high = block->task->params[1].value;
    real least = (real)-grid_floor(-low, traits);
    real most = (real)grid_floor(Sleef_nextafter(high, -INFINITY), traits);
    real *out = block->output;
    draw_bits(block, 0, out);
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        vreal centred = centred_unit(load(out + i));
        store(out + i, centred + keep(centred < 0, splat(1)));
    }
    double shrink = isinf(high - low) ? 0.5 : 1;
    shift_and_stretch(block, low * shrink, high * shrink - low * shrink);
    for (int64_t i = 0, count = block->count; i < count; i += LANES)
        store(out + i, between(load(out + i) * (real)(1 / shrink), least, most));
}

/* Box and Muller's method. Each lane in the first half of a group pairs with one in the second. */
static void sample_normal(const kv_kernel_block *block) {
    draw_bits(block, 0, block->output);
    for (int64_t group = 0; group < block->count; group += KV_GROUP)
        for (int lane = 0; lane < KV_GROUP / 2; lane += LANES) {
            real *first = (real *)block->output + group + lane, *second = first + KV_GROUP / 2;
            vreal radius = square_root(2 * standard_exponential(load(first)));
            __auto_type direction = SLEEF(sincospi, u35)(2 * centred_unit(load(second)));
            store(first, radius * direction.x);
            store(second, radius * direction.y);
        }
    shift_and_stretch(block, block->task->params[0].value, block->task->params[1].value);
}

static void sample_log_normal(const kv_kernel_block *block) {
    real *out = block->output;
    sample_normal(block);
    for (int64_t i = 0, count = block->count; i < count; i += LANES)
        store(out + i, exponential(load(out + i)));
}

/* The cotangent, whose pole lies where the angle is finest. */
static void sample_cauchy(const kv_kernel_block *block) {
    real *out = block->output;
    draw_bits(block, 0, out);
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        __auto_type direction = SLEEF(sincospi, u35)(centred_unit(load(out + i)));
        store(out + i, direction.y / direction.x);
    }
    shift_and_stretch(block, block->task->params[0].value, block->task->params[1].value);
}

static void sample_bernoulli(const kv_kernel_block *block) {
    double p = block->task->params[0].value;
    vint one = kv_dtypes[block->task->dtype].is_float ? (vint)splat(1) : splat_integer(1);
    bool never_zero = 1 - p < WORD_STEP; /* one step would make a rarer 0 far too common */
    vint is_certain = splat_integer(never_zero ? -1 : 0);
    word threshold = never_zero ? 0 : (word)(p / WORD_STEP);
    real *out = block->output;
    draw_bits(block, 0, out);
    for (int64_t i = 0, count = block->count; i < count; i += LANES)
        store(out + i, (vreal)((((vword)load(out + i) < threshold) | is_certain) & one));
}

/* A random fraction two lanes long, times the range: no value is likelier than another by more
 * than one part in 2^KV_LANE_BITS. */
static void sample_randint(const kv_kernel_block *block) {
    uint64_t low = (uint64_t)block->task->params[0].integer;
    word span = (word)((uint64_t)block->task->params[1].integer - low - 1);
    word *out = block->output, fine[KV_CHUNK];
    draw_bits(block, 0, out);
    draw_bits(block, 1, fine);
    for (int64_t i = 0, count = kv_in_whole_groups(block->count); i < count; i++) {
        double_word carry = ((double_word)fine[i] * span + fine[i]) >> KV_LANE_BITS;
        out[i] = (word)low + (word)(((double_word)out[i] * span + out[i] + carry) >> KV_LANE_BITS);
    }
}

#if KV_LANE_BITS == 64
/* An exponential variate, rounded up. Floats would skip counts past 2^24, so every dtype draws
 * doubles. Integers saturate. */
static void sample_geometric(const kv_kernel_block *block) {
    const kv_dtype_traits *traits = &kv_dtypes[block->task->dtype];
    double rate = -Sleef_log1p_u10(-block->task->params[0].value);
    double most = traits->is_float ? INFINITY : (double)kv_min(traits->max, INT64_MAX - 1023);
    real trials[KV_CHUNK];
    draw_bits(block, 0, trials);
    for (int64_t i = 0; i < block->count; i += LANES)
        store(trials + i,
              between(round_up(standard_exponential(load(trials + i)) / rate), 1, most));
    cast_reals(trials, block->count, block->task->dtype, block->output);
}
#endif

static const kv_kernel sampler_kernels[] = {
    {"exponential", &kv_sampler_driver, KV_FLOATS, .real = sample_exponential,
     .params = {"lambda"}},
    {"uniform", &kv_sampler_driver, KV_FLOATS, .real = sample_uniform, .params = {"low", "high"}},
    {"normal", &kv_sampler_driver, KV_FLOATS, .real = sample_normal, .params = {"mean", "std"}},
    {"log_normal", &kv_sampler_driver, KV_FLOATS, .real = sample_log_normal,
     .params = {"mean", "std"}},
    {"cauchy", &kv_sampler_driver, KV_FLOATS, .real = sample_cauchy, .params = {"median", "sigma"}},
    {"bernoulli", &kv_sampler_driver, KV_NUMBERS | KV_BOOLS, .real = sample_bernoulli,
     .integer = sample_bernoulli, .params = {"p"}},
    {"randint", &kv_sampler_driver, KV_INTEGERS, .integer = sample_randint,
     .params = {"low", "high"}},
#if KV_LANE_BITS == 64
    {"geometric", &kv_sampler_driver, KV_FLOATS | 1 << KV_INT64 | 1 << KV_INT32,
     .real = sample_geometric, .integer = sample_geometric, .params = {"p"}},
#endif
    {0},
};
