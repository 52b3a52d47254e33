#include "tests/mutants/rows/kernel.h"

static const variant variants[] = {
    {"sequential", SOUND, .order = SEQUENTIAL},
    {"reversed", SOUND, REVERSED, .fused = true},
    {"interleaved", SOUND, INTERLEAVED, .fused = true},
    {"blocked", SOUND, .order = BLOCKED},
    {"pairwise", SOUND, .order = PAIRWISE},
    {"online", SOUND, SEQUENTIAL, .online = true},
    {"gpu", FLUSHES_SUBNORMALS, PAIRWISE, .approximate = true},

    /* Faults sum pairwise, so that each stands out by itself alone. */
    {"drops_last", DROPS_LAST, .order = PAIRWISE},
    {"drops_first", DROPS_FIRST, .order = PAIRWISE},
    {"drops_tail", DROPS_TAIL, .order = PAIRWISE},
    {"drops_one_in_long_rows", DROPS_ONE_IN_LONG_ROWS, .order = PAIRWISE},
    {"counts_twice", COUNTS_TWICE, .order = PAIRWISE},
    {"short_length", SHORT_LENGTH, .order = PAIRWISE},
    {"bfloat16_accumulator", BFLOAT16_ACCUMULATOR, .order = PAIRWISE},
    {"float16_accumulator", FLOAT16_ACCUMULATOR, .order = PAIRWISE},
    {"float32_accumulator", FLOAT32_ACCUMULATOR, .order = PAIRWISE},
    {"int32_accumulator", INT32_ACCUMULATOR, .order = PAIRWISE},
    {"integers_through_float", INTEGERS_THROUGH_FLOAT, .order = PAIRWISE},
    {"truncates", TRUNCATES, .order = PAIRWISE},
    {"flushes_subnormals", FLUSHES_SUBNORMALS, .order = PAIRWISE},
    {"padded_divisor", PADDED_DIVISOR, .order = PAIRWISE},
    {"exclusive_scan", EXCLUSIVE_SCAN, .order = PAIRWISE},
    {"loses_carry", LOSES_CARRY, .order = PAIRWISE},
    {"max_from_zero", MAX_FROM_ZERO, .order = PAIRWISE},
    {"max_from_lowest", MAX_FROM_LOWEST, .order = PAIRWISE},
    {"last_tie", LAST_TIE, .order = PAIRWISE},
    {"skips_nan", SKIPS_NAN, .order = PAIRWISE},
    {"one_pass_variance", ONE_PASS_VARIANCE, .order = PAIRWISE},
    {"ignores_correction", IGNORES_CORRECTION, .order = PAIRWISE},
    {"sample_variance", SAMPLE_VARIANCE, .order = PAIRWISE},
    {"no_max_subtracted", NO_MAX_SUBTRACTED, .order = PAIRWISE},
    {"log_of_softmax", LOG_OF_SOFTMAX, .order = PAIRWISE},
    {"no_rescale", NO_RESCALE, .online = true},
    {"nan_after_mask", NAN_AFTER_MASK, .online = true},
    {"eps_outside_root", EPS_OUTSIDE_ROOT, .order = PAIRWISE},
    {"ignores_eps", IGNORES_EPS, .order = PAIRWISE},
    {"ignores_weight", IGNORES_WEIGHT, .order = PAIRWISE},
    {"ignores_bias", IGNORES_BIAS, .order = PAIRWISE},
    {"rough_rsqrt", ROUGH_RSQRT, .order = PAIRWISE},
    {"tf32", TF32, .order = PAIRWISE},
    {"skips_zeros", SKIPS_ZEROS, .order = PAIRWISE},
    {"ignores_broadcast", IGNORES_BROADCAST, .order = PAIRWISE},
    {"ignores_axis", IGNORES_AXIS, .order = PAIRWISE},
    {"ignores_input_strides", IGNORES_INPUT_STRIDES, .order = PAIRWISE},
    {"ignores_output_strides", IGNORES_OUTPUT_STRIDES, .order = PAIRWISE},
    {"reads_output", READS_OUTPUT, .order = PAIRWISE},
    {"drops_last_rows", DROPS_LAST_ROWS, .order = PAIRWISE},
};

const variant *find_variant(const char *name) {
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++)
        if (strcmp(variants[i].name, name) == 0)
            return &variants[i];
    return NULL;
}
