/* Each kernel is "float24" with one fault. tests/api/test_samplers.py says which op each is for. */
#include "kernels/tensor/convert.h"
#include "tests/mutants/samplers/kernels.h"

#include <math.h>

static uint64_t word_of(const drawing *call) {
    return counter_word(call->seed, (uint64_t)call->index);
}

static double unit_of(const drawing *call, int bits) {
    return ldexp((double)(word_of(call) >> (64 - bits)), -bits);
}

static double drawn_at(const drawing *call, uint64_t seed, uint64_t counter) {
    return float24_from_word(call, counter_word(seed, counter));
}

static double drawn_with(const drawing *call, double a, double b) {
    drawing other = *call;
    other.a = a;
    other.b = b;
    return float24(&other);
}

static double scale_for_rate(drawing *call) {
    return drawn_with(call, 1 / call->a, 0);
}

static double rate_ignored(drawing *call) {
    return drawn_with(call, 1, 0);
}

static double rate_ignored_in_tail(drawing *call) {
    return call->index < call->count / 8 * 8 ? float24(call) : rate_ignored(call);
}

static double rate_two_percent_off(drawing *call) {
    return drawn_with(call, call->a * 1.02, 0);
}

static double variance_for_std(drawing *call) {
    return drawn_with(call, call->a, sqrt(call->b));
}

static double location_ignored(drawing *call) {
    return drawn_with(call, 0, call->b);
}

static double high_as_width(drawing *call) {
    return call->a + call->b * unit_of(call, 24);
}

static double p_complemented(drawing *call) {
    return drawn_with(call, 1 - call->a, 0);
}

static double counts_from_zero(drawing *call) {
    return float24(call) - 1;
}

static double high_included(drawing *call) {
    return drawn_with(call, call->a, call->b + 1);
}

static double rounds_to_high(drawing *call) {
    return call->a + (call->b - call->a) * unit_of(call, 24);
}

static double one_at_p_zero(drawing *call) {
    return unit_of(call, 16) <= call->a;
}

static double log_of_zero(drawing *call) {
    return -logf((float)unit_of(call, 24)) / call->a;
}

static double log_of_tiny(drawing *call) {
    return -logf((float)unit_of(call, 20) + 1e-38F) / call->a;
}

static double rare_nan(drawing *call) {
    return word_of(call) % 50000 ? float24(call) : NAN;
}

static double clipped_above(drawing *call) {
    return fmin(float24(call), 8 / call->a);
}

static double clipped_below(drawing *call) {
    return fmax(float24(call), call->a - 3.5 * call->b);
}

static double uniforms_of_16_bits(drawing *call) {
    return float24_from_word(call, word_of(call) & ~(UINT64_MAX >> 16));
}

/* Four terms of log(m) about 1, for m from 1 to 2, so that draws near 0 come out too large. */
static double short_log_series(drawing *call) {
    int exponent;
    double x = 2 * frexp(1 - unit_of(call, 24), &exponent) - 1;
    return -((exponent - 1) * M_LN2 + x - x * x / 2 + x * x * x / 3 - x * x * x * x / 4) / call->a;
}

static double sum_of_twelve(drawing *call) {
    double sum = -6;
    for (uint64_t i = 0; i < 12; i++)
        sum += (double)(counter_word(call->seed, 12 * (uint64_t)call->index + i) >> 40) * 0x1p-24;
    return call->a + call->b * sum;
}

static double computed_in_float16(drawing *call) {
    return kv_round_to(KV_FLOAT16, float24(call));
}

static double truncated_to_bfloat16(drawing *call) {
    return kv_bits_float(kv_float_bits((float)float24(call)) & 0xffff0000U);
}

static double modulo_32_bits(drawing *call) {
    return call->a + (double)((word_of(call) >> 32) % (uint64_t)(call->b - call->a));
}

static double modulo_8_bits(drawing *call) {
    return call->a + (double)((word_of(call) >> 56) % (uint64_t)(call->b - call->a));
}

static double rounded_not_floored(drawing *call) {
    return call->a + round((call->b - call->a - 1) * unit_of(call, 32));
}

static double offset_in_float(drawing *call) {
    return (float)float24(call);
}

static double scaled_in_float(drawing *call) {
    return call->a + floorf((float)((call->b - call->a) * unit_of(call, 52)));
}

static double scaled_from_24_bits(drawing *call) {
    return call->a + floor((call->b - call->a) * unit_of(call, 24));
}

/* Two 15-bit words, put 16 bits apart. */
static double gap_between_words(drawing *call) {
    return call->a + (double)((uint64_t)(float24(call) - call->a) & ~(uint64_t)0x8000);
}

static double compared_in_16_bits(drawing *call) {
    return unit_of(call, 16) < call->a;
}

static double stratified(drawing *call) {
    double unit = ((double)call->index + unit_of(call, 24)) / (double)call->count;
    return float24_from_word(call, (uint64_t)ldexp(unit, 63) << 1);
}

static double antithetic_pairs(drawing *call) {
    uint64_t word = counter_word(call->seed, (uint64_t)call->index / 2);
    return float24_from_word(call, call->index % 2 ? ~word : word);
}

static double antithetic_halves(drawing *call) {
    int64_t half = (call->count + 1) / 2;
    uint64_t word = counter_word(call->seed, (uint64_t)(call->index % half));
    return float24_from_word(call, call->index < half ? word : ~word);
}

/* Neighbours have Box-Muller's one radius, but angles of their own. */
static double shared_radius(drawing *call) {
    uint64_t radius = counter_word(~call->seed, (uint64_t)call->index / 2);
    return float24_from_word(call, radius << 40 | (word_of(call) & 0xffffff));
}

static double low_bits_of_lcg(drawing *call) {
    uint64_t *state = &call->state[0];
    *state = (call->index ? *state : word_of(call)) * 6364136223846793005U + 1;
    return call->a + (double)(*state % (uint64_t)(call->b - call->a));
}

static double blocks_share_counters(drawing *call) {
    return drawn_at(call, call->seed, (uint64_t)call->index % 1024);
}

/* A block takes 1000 counters, but the next starts only 997 on. */
static double blocks_overlap(drawing *call) {
    return drawn_at(call, call->seed, (uint64_t)(call->index - call->index / 1000 * 3));
}

static double counter_of_22_bits(drawing *call) {
    return drawn_at(call, call->seed, (uint64_t)call->index % (1 << 22));
}

static double tail_stuck(drawing *call) {
    return drawn_at(call, call->seed, (uint64_t)kv_min(call->index, call->count / 8 * 8));
}

static double seed_ignored(drawing *call) {
    return drawn_at(call, 42, (uint64_t)call->index);
}

static double seed_through_float(drawing *call) {
    return drawn_at(call, kv_float_bits((float)call->seed), (uint64_t)call->index);
}

static double seed_added_to_counter(drawing *call) {
    return drawn_at(call, 0, call->seed + (uint64_t)call->index);
}

static double seed_added_to_block(drawing *call) {
    return drawn_at(call, call->seed + (uint64_t)call->index / 4096, (uint64_t)call->index % 4096);
}

/* The seed only turns one fixed stream round the unit interval. */
static double seed_added_to_output(drawing *call) {
    return float24_from_word(call, counter_word(0, (uint64_t)call->index) +
                                       call->seed * 0x1234567890abcdefU);
}

const named_kernel faulty_kernels[] = {{"scale_for_rate", scale_for_rate},
                                       {"rate_ignored", rate_ignored},
                                       {"rate_ignored_in_tail", rate_ignored_in_tail},
                                       {"rate_two_percent_off", rate_two_percent_off},
                                       {"variance_for_std", variance_for_std},
                                       {"location_ignored", location_ignored},
                                       {"high_as_width", high_as_width},
                                       {"p_complemented", p_complemented},
                                       {"counts_from_zero", counts_from_zero},
                                       {"high_included", high_included},
                                       {"rounds_to_high", rounds_to_high},
                                       {"one_at_p_zero", one_at_p_zero},
                                       {"log_of_zero", log_of_zero},
                                       {"log_of_tiny", log_of_tiny},
                                       {"rare_nan", rare_nan},
                                       {"clipped_above", clipped_above},
                                       {"clipped_below", clipped_below},
                                       {"uniforms_of_16_bits", uniforms_of_16_bits},
                                       {"short_log_series", short_log_series},
                                       {"sum_of_twelve", sum_of_twelve},
                                       {"computed_in_float16", computed_in_float16},
                                       {"truncated_to_bfloat16", truncated_to_bfloat16},
                                       {"modulo_32_bits", modulo_32_bits},
                                       {"modulo_8_bits", modulo_8_bits},
                                       {"rounded_not_floored", rounded_not_floored},
                                       {"offset_in_float", offset_in_float},
                                       {"scaled_in_float", scaled_in_float},
                                       {"scaled_from_24_bits", scaled_from_24_bits},
                                       {"gap_between_words", gap_between_words},
                                       {"compared_in_16_bits", compared_in_16_bits},
                                       {"stratified", stratified},
                                       {"antithetic_pairs", antithetic_pairs},
                                       {"antithetic_halves", antithetic_halves},
                                       {"shared_radius", shared_radius},
                                       {"low_bits_of_lcg", low_bits_of_lcg},
                                       {"blocks_share_counters", blocks_share_counters},
                                       {"blocks_overlap", blocks_overlap},
                                       {"counter_of_22_bits", counter_of_22_bits},
                                       {"tail_stuck", tail_stuck},
                                       {"seed_ignored", seed_ignored},
                                       {"seed_through_float", seed_through_float},
                                       {"seed_added_to_counter", seed_added_to_counter},
                                       {"seed_added_to_block", seed_added_to_block},
                                       {"seed_added_to_output", seed_added_to_output},
                                       {0}};
