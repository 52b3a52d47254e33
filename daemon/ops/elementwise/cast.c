/* Conversions between any two dtypes. */
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/convert.h"

#include <math.h>

static bool truncates(const kv_spec *spec) {
    return kv_dtypes[spec->dtype].is_float && (KV_INTEGERS & 1U << spec->outputs->dtype);
}

static bool fits_after_truncation(double value, kv_dtype dtype) {
    return kv_number_fits(kv_number_real(trunc(value)), dtype);
}

static bool find_out_of_range(const kv_arguments *arguments, uint8_t *flags) {
    if (!truncates(arguments->spec))
        return false;
    bool found = false;
    for (int64_t i = 0; i < arguments->count; i++)
        found |= flags[i] =
            !fits_after_truncation(arguments->reals[0][i], arguments->spec->outputs->dtype);
    return found;
}

/* Keeps the significand, with an exponent that the output holds. */
static kv_number scale_into_range(const kv_spec *spec, kv_number value) {
    const kv_dtype_traits *output = &kv_dtypes[spec->outputs->dtype];
    if (!isfinite(value.real))
        return kv_number_real(1);
    int exponent, bits = (int)output->size * 8 - (output->min < 0);
    double significand = frexp(output->min < 0 ? value.real : fabs(value.real), &exponent);
    return kv_number_real(ldexp(significand, (exponent - 1) % bits + 1));
}

static void cast_reals(const kv_arguments *arguments, kv_estimates *estimates) {
    kv_dtype output = arguments->spec->outputs->dtype;
    for (int64_t i = 0; i < arguments->count; i++) {
        double value = arguments->reals[0][i];
        if (kv_dtypes[output].is_float)
            estimates->high[i] = value;
        else
            estimates->integers[i] =
                output == KV_BOOL ? value != 0 : kv_number_widened(kv_number_real(value));
    }
}

static void cast_integers(const kv_arguments *arguments, kv_estimates *estimates) {
    kv_dtype input = arguments->spec->dtype, output = arguments->spec->outputs->dtype;
    estimates->has_low = kv_dtypes[input].size == 8 && kv_dtypes[output].is_float;
    for (int64_t i = 0; i < arguments->count; i++) {
        int64_t value = estimates->integers[i] = arguments->integers[0][i];
        long double exact = kv_integer_value(input, value);
        estimates->high[i] = output == KV_FLOAT64 ? (double)exact : kv_integer_to_odd(input, value);
        estimates->low[i] = (double)(exact - estimates->high[i]);
    }
}

static bool cast_block(const kv_arguments *arguments, kv_estimates *estimates) {
    if (kv_arguments_are_real(arguments))
        cast_reals(arguments, estimates);
    else
        cast_integers(arguments, estimates);
    return true;
}

static bool cast_accepts(const kv_spec *spec, const kv_number *inputs, kv_number actual) {
    const kv_dtype_traits *output = &kv_dtypes[spec->outputs->dtype];
    if (!output->is_float || output->size > 2)
        return false;
    double single = kv_number_round(inputs[0], KV_FLOAT32).real;
    if (output->size == 1 && fabs(single) > output->max_finite &&
        actual.real == copysign(output->max_finite, single))
        return true;
    double twice_rounded = kv_round_to(spec->outputs->dtype, single);
    return isnan(twice_rounded) ? isnan(actual.real)
                                : kv_double_bits(actual.real) == kv_double_bits(twice_rounded);
}

const kv_op kv_cast_ops[] = {
    {.name = "cast",
     .aliases = "to astype convert TCVT",
     .meaning =
         "To `output.dtype`: floats round to nearest even, and truncate to integers; integers wrap",
     .dtypes = KV_NUMBERS | KV_FLOAT8S | KV_BOOLS,
     .signature = &kv_conversion,
     .alternatives_note =
         "Going through float32 to a narrower float; saturating in the 8-bit floats",
     .elementwise = &(const kv_elementwise){.block = cast_block,
                                            .undefined = {find_out_of_range, 0, scale_into_range},
                                            .accepts = cast_accepts,
                                            .typical = {{-100, 100}},
                                            .typical_integer = {{-1000, 1000}},
                                            /* Each dtype's overflow threshold and smallest
                                               subnormal tie, and the integers' ends. */
                                            .hard_points = KV_POINTS(
                                                127.5, 128, 255.5, 448, 464, 32767.5, 32768, 57344,
                                                61440, 65504, 65520, 0x1p31 - 128, 0x1p31,
                                                0x1p63 - 0x1p39, 0x1p63, 0x1.ffp127, 0x1.ffffffp127,
                                                0x1p-10, 0x1p-17, 0x1p-25, 0x1p-134, 0x1p-150)}},
    {0},
};
