/* Three sound kernels that share no generator and no method. */
#include "kernels/tensor/convert.h"
#include "tests/mutants/samplers/kernels.h"

#include <math.h>

const char *const sampler_names[SAMPLER_END] = {"exponential", "uniform",   "normal",  "log_normal",
                                                "cauchy",      "bernoulli", "randint", "geometric"};

static uint64_t mix(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 27) * 0x94d049bb133111ebU;
    return word ^ word >> 31;
}

uint64_t counter_word(uint64_t seed, uint64_t counter) {
    return mix(mix(seed) + counter * 0x9e3779b97f4a7c15U);
}

/* As on a GPU: a draw that rounds to the excluded bound wraps round. */
static double wrapped(const drawing *call, double value) {
    return kv_round_to(call->dtype, value) < call->b ? value : call->a;
}

static float box_muller(float open, float angle) {
    return sqrtf(-2 * logf(open)) * cosf(2 * (float)M_PI * angle);
}

/* Inversion and Box-Muller in float32, from 24-bit uniforms, which are too few for randint. */
double float24_from_word(const drawing *call, uint64_t word) {
    float unit = (float)(int32_t)(word >> 40) * 0x1p-24F, open = 1 - unit;
    float other = (float)(int32_t)(word & 0xffffff) * 0x1p-24F;
    float a = (float)call->a, b = (float)call->b;
    switch (call->op) {
    case EXPONENTIAL:
        return -logf(open) / a;
    case UNIFORM:
        return wrapped(call, a + (b - a) * unit);
    case NORMAL:
        return a + b * box_muller(open, other);
    case LOG_NORMAL:
        return expf(a + b * box_muller(open, other));
    case CAUCHY:
        return a + b * tanf((float)M_PI * (unit - 0.5F));
    case BERNOULLI:
        return unit < a;
    case RANDINT:
        return call->a + floor((call->b - call->a) * ldexp((double)(word >> 12), -52));
    default:
        return floorf(logf(open) / log1pf(-a)) + 1;
    }
}

double float24(drawing *call) {
    return float24_from_word(call, counter_word(call->seed, (uint64_t)call->index));
}

static uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

/* xoshiro256+, in (0, 1). */
static double next_double(drawing *call) {
    uint64_t *s = call->state;
    if ((s[0] | s[1] | s[2] | s[3]) == 0)
        for (uint64_t i = 0; i < 4; i++)
            s[i] = counter_word(call->seed, i + 1);
    uint64_t word = s[0] + s[3], shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = rotate(s[3], 45);
    return ((double)(int64_t)(word >> 12) + 0.5) * 0x1p-52;
}

/* Marsaglia's polar method, which gives its draws in pairs. */
static double polar(drawing *call) {
    if (call->index % 2)
        return call->spare;
    double x, y, square;
    do {
        x = 2 * next_double(call) - 1;
        y = 2 * next_double(call) - 1;
        square = x * x + y * y;
    } while (square >= 1);
    double scale = sqrt(-2 * log(square) / square);
    call->spare = y * scale;
    return x * scale;
}

/* In float64, with rejection for uniform, and with Cauchy draws that saturate. */
static double double52(drawing *call) {
    double a = call->a, b = call->b, max = kv_dtypes[call->dtype].max_finite, value;
    switch (call->op) {
    case EXPONENTIAL:
        return -log(next_double(call)) / a;
    case UNIFORM:
        do
            value = a + (b - a) * next_double(call);
        while (kv_round_to(call->dtype, value) >= b);
        return value;
    case NORMAL:
        return a + b * polar(call);
    case LOG_NORMAL:
        return exp(a + b * polar(call));
    case CAUCHY:
        return fmax(fmin(a + b / tan(M_PI * next_double(call)), max), -max);
    case BERNOULLI:
        return next_double(call) > 1 - a;
    case RANDINT:
        return a + floor((b - a) * next_double(call));
    default:
        return fmax(ceil(log(next_double(call)) / log1p(-a)), 1);
    }
}

/* PCG32. */
static uint32_t next_word(drawing *call) {
    uint64_t old = call->state[1]++ ? call->state[0] : mix(call->seed);
    call->state[0] = old * 6364136223846793005U + 1442695040888963407U;
    uint32_t word = (uint32_t)((old >> 18 ^ old) >> 27), turn = (uint32_t)(old >> 59);
    return word >> turn | word << (-turn & 31);
}

static double next_unit(drawing *call) {
    return (next_word(call) + 0.5) * 0x1p-32;
}

enum { LAYERS = 128 };
static double layer_widths[LAYERS + 1];

static double density(double x) {
    return exp(-x * x / 2);
}

__attribute__((constructor)) static void stack_layers(void) {
    double area = 9.91256303526217e-3;
    layer_widths[1] = 3.442619855899;
    layer_widths[0] = area / density(layer_widths[1]);
    for (int i = 1; i < LAYERS - 1; i++)
        layer_widths[i + 1] = sqrt(-2 * log(area / layer_widths[i] + density(layer_widths[i])));
}

static double normal_tail(drawing *call) {
    double start = layer_widths[1], excess;
    do
        excess = -log(next_unit(call)) / start;
    while (-2 * log(next_unit(call)) < excess * excess);
    return start + excess;
}

/* 7 bits choose the layer, one the sign, and 24 the place. */
static double ziggurat_normal(drawing *call) {
    for (;;) {
        uint32_t word = next_word(call), layer = word % LAYERS;
        double sign = word & LAYERS ? -1 : 1, inner = layer_widths[layer + 1];
        double x = ((word >> 8) + 0.5) * 0x1p-24 * layer_widths[layer];
        if (x < inner)
            return sign * x;
        if (layer == 0)
            return sign * normal_tail(call);
        double bottom = density(layer_widths[layer]);
        if (bottom + next_unit(call) * (density(inner) - bottom) < density(x))
            return sign * x;
    }
}

/* As on a CPU: only as many bits as the dtype holds. */
static double coarse_uniform(drawing *call) {
    double steps = ldexp(1, (int)kv_min(kv_dtypes[call->dtype].precision, 32));
    return wrapped(call, call->a + (call->b - call->a) * floor(next_unit(call) * steps) / steps);
}

static double unbiased_remainder(drawing *call) {
    uint64_t range = (uint64_t)(call->b - call->a), word;
    do {
        word = next_word(call);
        word = word << 32 | next_word(call);
    } while (word < -range % range);
    return call->a + (double)(word % range);
}

/* Whatever can be made of normal draws is. */
static double ziggurat(drawing *call) {
    if (call->op == UNIFORM)
        return coarse_uniform(call);
    if (call->op == RANDINT)
        return unbiased_remainder(call);
    if (call->op == BERNOULLI)
        return next_unit(call) < call->a;
    double z = ziggurat_normal(call);
    if (call->op == NORMAL || call->op == LOG_NORMAL)
        return call->op == NORMAL ? call->a + call->b * z : exp(call->a + call->b * z);
    double other = ziggurat_normal(call), exponential = (z * z + other * other) / 2;
    if (call->op == CAUCHY)
        return call->a + call->b * z / other;
    return call->op == EXPONENTIAL ? exponential / call->a
                                   : floor(-exponential / log1p(-call->a)) + 1;
}

const named_kernel sound_kernels[] = {
    {"float24", float24}, {"double52", double52}, {"ziggurat", ziggurat}, {0}};
