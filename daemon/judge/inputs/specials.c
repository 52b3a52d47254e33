/* The `special` class. Two of every three elements walk a list of values, crossed for binary ops;
 * the third is drawn near one of them, on a tie, or as a multiple of the other operand. */
#include "daemon/judge/inputs/classes.h"

#include "daemon/judge/inputs/random.h"
#include "daemon/judge/inputs/wide.h"
#include "kernels/tensor/convert.h"

#include <math.h>

static void add(kv_specials *specials, kv_number value) {
    if (specials->count < KV_MAX_SPECIALS)
        specials->values[specials->count++] = value;
}

static void add_both_signs(kv_specials *specials, kv_dtype dtype, double value) {
    double rounded = kv_round_to(dtype, value);
    if (value != 0 && isfinite(value) && (rounded == 0 || !isfinite(rounded)))
        return;
    add(specials, kv_number_real(rounded));
    add(specials, kv_number_real(-rounded));
}

static void list_reals(const kv_spec *spec, kv_dtype dtype, kv_specials *specials) {
    static const uint64_t nans[] = {0x7ff8000000000000U, 0xfff8000000000000U, 0x7fffffffffffffffU,
                                    0x7ffc000020000000U};
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    const double edges[] = {0,
                            1,
                            INFINITY,
                            2,
                            3,
                            0.5,
                            1.5,
                            2.5,
                            7,
                            10,
                            traits->min_subnormal,
                            traits->min_normal - traits->min_subnormal,
                            traits->min_normal,
                            traits->max_finite,
                            1 + traits->epsilon,
                            1 - traits->epsilon / 2,
                            0.5 - traits->epsilon / 4,
                            traits->epsilon / 2,
                            2 / traits->epsilon};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++)
        add_both_signs(specials, dtype, edges[i]);
    for (size_t i = 0; i < sizeof nans / sizeof *nans; i++)
        add(specials, kv_number_real(kv_bits_double(nans[i])));
    const kv_points *hard = &spec->op->elementwise->hard_points;
    for (int i = 0; i < hard->count; i++)
        add_both_signs(specials, dtype, hard->values[i]);
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        if (spec->op->params[i].type == KV_PARAM_REAL)
            add_both_signs(specials, dtype, spec->params[i].real);
    /* The last whole numbers that a wide unsigned output holds, which no hard point is near. */
    if (KV_UNSIGNED & 1U << spec->outputs->dtype && spec->outputs->dtype != KV_UINT8)
        add_both_signs(
            specials, dtype,
            ldexp(1 - traits->epsilon / 2, 8 * (int)kv_dtypes[spec->outputs->dtype].size));
}

/* Small values, the ends of each integer type, and the first that each float type loses. */
static void list_integers(kv_dtype dtype, kv_specials *specials) {
    static const int64_t edges[] = {0,
                                    1,
                                    2,
                                    3,
                                    5,
                                    7,
                                    31,
                                    64,
                                    127,
                                    128,
                                    255,
                                    257,
                                    2049,
                                    32767,
                                    32768,
                                    46341,
                                    65520,
                                    (1 << 24) + 1,
                                    (1 << 24) + (1 << 16) + 1,
                                    INT32_MAX,
                                    INT64_C(1) << 31,
                                    INT64_C(1) << 32,
                                    (INT64_C(1) << 53) + 1,
                                    (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1};
    static const uint64_t past_int64[] = {0x8000000000000000U, 0x8000000000000001U,
                                          0x8000008000000001U, UINT64_MAX - 1, UINT64_MAX};
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    for (size_t i = 0; i < sizeof edges / sizeof *edges && edges[i] < traits->max - 1; i++) {
        add(specials, kv_number_integer(edges[i]));
        if (edges[i] != 0 && traits->min < 0)
            add(specials, kv_number_integer(-edges[i]));
    }
    add(specials, kv_number_integer(traits->max));
    add(specials, kv_number_integer(traits->max - 1));
    if (traits->min < 0) {
        add(specials, kv_number_integer(traits->min));
        add(specials, kv_number_integer(traits->min + 1));
    }
    for (size_t i = 0; dtype == KV_UINT64 && i < sizeof past_int64 / sizeof *past_int64; i++)
        add(specials, kv_number_unsigned(past_int64[i]));
}

void kv_specials_list(const kv_spec *spec, kv_dtype dtype, kv_specials *specials) {
    specials->count = 0;
    if (kv_dtypes[dtype].is_float)
        list_reals(spec, dtype, specials);
    else
        list_integers(dtype, specials);
}

/* Takes a choice among `count` from the top of a random word, and leaves the rest usable. */
static int64_t choose(uint64_t *word, int64_t count) {
    int64_t choice = kv_random_between(*word, 0, count - 1);
    *word = (*word ^ *word >> 29) * 0x9e3779b97f4a7c15U;
    return choice;
}

/* Half of the time the value itself, else a neighbour in the dtype. */
static double nudge(kv_dtype dtype, double value, uint64_t *word) {
    static const double steps[] = {0, 0, 1, -1};
    double rounded = kv_round_to(dtype, value);
    return rounded + steps[choose(word, 4)] * kv_ulp(dtype, rounded);
}

static double near_a_special(const kv_class_source *source, kv_dtype dtype, uint64_t *word) {
    double centre = source->specials.values[choose(word, source->specials.count)].real;
    double reach = kv_power_of_two(-choose(word, kv_dtypes[dtype].precision) - 1);
    return centre * (1 + reach * (2 * kv_random_unit(*word) - 1));
}

/* Halfway between two values of a narrower output, or else between two whole numbers. */
static double on_a_tie(const kv_spec *spec, kv_dtype dtype, uint64_t *word) {
    const kv_dtype_traits *output = &kv_dtypes[spec->outputs->dtype];
    if (output->is_float && output->precision < kv_dtypes[dtype].precision) {
        double below = kv_round_to(spec->outputs->dtype, kv_wide_real(spec->outputs->dtype, *word));
        return below + copysign(kv_ulp(spec->outputs->dtype, below) / 2, below);
    }
    int64_t reach = INT64_C(1) << choose(word, kv_dtypes[dtype].precision);
    return (double)(choose(word, 2 * reach) - reach) + 0.5;
}

/* A second operand with few bits, and a first that is an exact multiple of it, or just off one. */
static double related_real(kv_dtype dtype, bool is_first, uint64_t *word) {
    static const double simple[] = {1, 1, -1, 2};
    int precision = kv_dtypes[dtype].precision;
    int64_t reach = INT64_C(1) << precision / 2;
    int exponent = (int)choose(word, 8) - precision / 2 - 3;
    double second = ((double)(choose(word, 2 * reach) - reach) + 0.5) * kv_power_of_two(exponent);
    if (!is_first)
        return second;
    int64_t most = INT64_C(1) << choose(word, precision / 2);
    double factor =
        choose(word, 2) ? simple[choose(word, 4)] : (double)(choose(word, 2 * most + 1) - most);
    return nudge(dtype, second * factor, word);
}

static int64_t related_integer(kv_dtype dtype, bool is_first, uint64_t *word) {
    static const int64_t steps[] = {0, 0, 1, -1};
    int64_t second = kv_wide_integer(dtype, *word);
    uint64_t factor = choose(word, 2) ? 1 : (uint64_t)(choose(word, 19) - 9);
    return is_first ? (int64_t)((uint64_t)second * factor + (uint64_t)steps[choose(word, 4)])
                    : second;
}

/* Ties of a float output are whole numbers with one bit set below its precision. */
static int64_t integer_near_a_tie(const kv_spec *spec, kv_dtype dtype, uint64_t *word) {
    int64_t value = kv_wide_integer(dtype, *word);
    if (!kv_dtypes[spec->outputs->dtype].is_float)
        return value;
    uint64_t half = (uint64_t)(kv_ulp(spec->outputs->dtype, kv_number_in(dtype, value).real) / 2);
    return (int64_t)(((uint64_t)value & ~(2 * half - (half > 0))) + half +
                     (uint64_t)(choose(word, 3) - 1));
}

static bool is_paired(const kv_spec *spec) {
    return spec->input_count > 1 && !spec->has_scalar;
}

static double derived_real(const kv_class_source *source, kv_dtype dtype, uint64_t word) {
    bool is_first = source->k != 1;
    if (choose(&word, 3) == 0) {
        word ^= is_first ? 0 : word << 32;
        return near_a_special(source, dtype, &word);
    }
    if (is_paired(source->spec))
        return related_real(dtype, is_first, &word);
    double value = choose(&word, 2) ? on_a_tie(source->spec, dtype, &word)
                                    : near_a_special(source, dtype, &word);
    return nudge(dtype, value, &word);
}

/* Draws every third of `count` from `start`. The words come first, so that the branches on them
 * don't wait. */
static void draw_derived(const kv_class_source *source, int64_t first, int64_t stride,
                         int64_t start, int64_t count, double *reals, int64_t *integers) {
    const kv_spec *spec = source->spec;
    kv_dtype dtype = spec->inputs[source->k].dtype;
    uint64_t words[KV_BLOCK];
    for (int64_t n = start; n < count; n += 3)
        words[n] = kv_random_word_behind(spec, KV_STREAM_SHARED, first + n * stride);
    for (int64_t n = start; n < count; n += 3)
        if (kv_dtypes[dtype].is_float) {
            double value = derived_real(source, dtype, words[n]);
            reals[n] = isnan(value) ? NAN : value; /* an operation's NaN varies by processor */
        } else {
            integers[n] = is_paired(spec) ? related_integer(dtype, source->k != 1, &words[n])
                                          : integer_near_a_tie(spec, dtype, &words[n]);
        }
}

/* Both operands move on from one listed value to the next. The second gains a place on each lap of
 * the first, so that length^2 steps meet every pair. */
static void draw_listed(const kv_class_source *source, uint64_t serial, int64_t count,
                        double *reals, int64_t *integers) {
    uint64_t length = (uint64_t)source->specials.count, gains = source->k == 1;
    uint64_t step = serial - serial / 3, in_lap = step % length,
             lead = gains * (step / length) % length;
    for (int64_t n = 0; n < count; n++, serial++) {
        uint64_t place = in_lap + lead < length ? in_lap + lead : in_lap + lead - length;
        reals[n] = source->specials.values[place].real;
        integers[n] = kv_number_widened(source->specials.values[place]);
        in_lap += serial % 3 != 2;
        if (in_lap == length) {
            in_lap = 0;
            lead = (lead + gains) % length;
        }
    }
}

void kv_specials_draw(const kv_class_source *source, int64_t first, int64_t stride, int64_t count,
                      void *packed) {
    double reals[KV_BLOCK];
    int64_t integers[KV_BLOCK], drawn = kv_divide_up(count, stride);
    kv_view places = {source->spec->inputs[source->k].dtype,
                      {.shape = {1, {drawn}}, .strides = {stride}},
                      packed};
    uint64_t serial = (uint64_t)(first / stride) + source->rotation;
    draw_listed(source, serial, drawn, reals, integers);
    draw_derived(source, first, stride, 2 - (int64_t)(serial % 3), drawn, reals, integers);
    if (kv_dtypes[places.dtype].is_float)
        kv_view_write_reals(&places, 0, drawn, reals);
    else
        kv_view_write_integers(&places, 0, drawn, integers);
}
