/* Powers. Floats follow C99; integers wrap. */
#include "daemon/ops/elementwise/approximations.h"
#include "daemon/ops/elementwise/fast_screens.h"

#include <math.h>

static uint64_t power_uint64(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (uint64_t square = base; exponent; exponent >>= 1, square *= square)
        if (exponent & 1)
            result *= square;
    return result;
}

static int64_t power_integer(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)power_uint64((uint64_t)base, (uint64_t)exponent);
}

static bool find_poles(const kv_arguments *arguments, uint8_t *flags) {
    if (kv_arguments_are_real(arguments) || arguments->spec->dtype == KV_UINT64)
        return false;
    bool found = false;
    for (int64_t i = 0; i < arguments->count; i++)
        found |= flags[i] = arguments->integers[0][i] == 0 && arguments->integers[1][i] < 0;
    return found;
}

/* Libraries turn a power of 1/2 into sqrt, which differs at -0 and -inf. */
static bool scalar_accepts(const kv_spec *spec, const kv_number *inputs, kv_number actual) {
    (void)spec;
    double base = inputs[0].real, exponent = inputs[1].real;
    if (fabs(exponent) != 0.5 || (base != 0 && base != -INFINITY))
        return false;
    double root = exponent > 0 ? sqrt(base) : 1 / sqrt(base);
    return isnan(root) ? isnan(actual.real) : actual.real == root;
}

#define POWER_POINTS KV_POINTS(5, 1.0 / 3, 31, 64)
#define POWER_EXPONENTS                                                                            \
    KV_POINTS(0, 1, 2, 3, 4, 7, 11, 40, 63, 64, 127, 16777216, -1, -2, -3, 0.5, -0.5, 1.0 / 3,     \
              1.75, -2.5, 1e-3, 1e10, INFINITY, -INFINITY, NAN)

const kv_op kv_power_ops[] = {
    {.name = "pow",
     .aliases = "power TPOW",
     .meaning =
         "a^b as in C99; integers wrap, and a negative exponent gives 0 unless the base is 1 or -1",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary = {pow, powl, mpfr_pow},
                                            .integer = power_integer,
                                            .uint64 = power_uint64,
                                            .block = kv_screen_pow,
                                            .undefined = {.find = find_poles, .input = 0},
                                            .fast_error = kv_fast_pow_error,
                                            .ulp = 16,
                                            .typical = {{-2, 8}, {-4, 4}},
                                            .typical_integer = {{-9, 9}, {0, 9}},
                                            .hard_points = POWER_POINTS}},
    {.name = "pow_scalar",
     .aliases = "TPOWS pows pow_tensor_scalar powtensorscalar",
     .meaning = "pow with a 0-d exponent, drawn from the seed unless given",
     .dtypes = KV_NUMBERS,
     .signature = &kv_with_scalar,
     .alternatives_note = "sqrt's results at -0 and -inf, for exponents 0.5 and -0.5",
     .elementwise = &(const kv_elementwise){.binary = {pow, powl, mpfr_pow},
                                            .integer = power_integer,
                                            .uint64 = power_uint64,
                                            .block = kv_screen_pow,
                                            .undefined = {.find = find_poles, .input = 0},
                                            .accepts = scalar_accepts,
                                            .fast_error = kv_fast_pow_error,
                                            .ulp = 16,
                                            .typical = {{-2, 8}, {-4, 4}},
                                            .typical_integer = {{-9, 9}, {2, 9}},
                                            .hard_points = POWER_POINTS,
                                            .probe_scalars = POWER_EXPONENTS}},
    {0},
};
