/* Sample kernels for opencl.so: the first five ops, in every dtype that they take.
 *
 *     keval check remainder --plugin cl=opencl.so,kernels.cl
 *
 * The file is built once per dtype, with KEVAL_DTYPE_<name> defined, and KEVAL_NAME(remainder)
 * standing for remainder_float32 or the like. `stored` is an element in memory; `value` is what
 * the arithmetic is done in. */

#if KEVAL_DTYPE_float64
typedef double stored, value;
#elif KEVAL_DTYPE_float32
typedef float stored, value;
#elif KEVAL_DTYPE_float16 || KEVAL_DTYPE_bfloat16
typedef ushort stored;
typedef float value;
#else
#define INTEGER 1
#if KEVAL_DTYPE_uint64
typedef ulong value;
#else
typedef long value;
#endif
#if KEVAL_DTYPE_int64
typedef long stored;
#elif KEVAL_DTYPE_int32
typedef int stored;
#elif KEVAL_DTYPE_int16
typedef short stored;
#elif KEVAL_DTYPE_int8
typedef char stored;
#elif KEVAL_DTYPE_uint64
typedef ulong stored;
#elif KEVAL_DTYPE_uint32
typedef uint stored;
#elif KEVAL_DTYPE_uint16
typedef ushort stored;
#else
typedef uchar stored;
#endif
#endif

static value load(__global const stored *input, __constant keval_args *args, int k) {
    long at = keval_input(args, k, get_global_id(0));
#if KEVAL_DTYPE_float16
    return vload_half(at, (__global const half *)input);
#elif KEVAL_DTYPE_bfloat16
    return as_float((uint)input[at] << 16);
#else
    return input[at];
#endif
}

static void store(__global stored *output, __constant keval_args *args, value result) {
    long at = keval_output(args, get_global_id(0));
#if KEVAL_DTYPE_float16
    vstore_half_rte(result, at, (__global half *)output);
#elif KEVAL_DTYPE_bfloat16
    uint bits = as_uint(result);
    output[at] = isnan(result) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#else
    output[at] = (stored)result;
#endif
}

/* The last work-group may reach past the end. */
static bool in_range(__constant keval_args *args) {
    return (long)get_global_id(0) < args->count;
}

/* Devices may divide floats 2.5 ULP wrong, but must round a quotient of doubles correctly. */
#ifdef cl_khr_fp64
typedef double widest;
#else
typedef float widest;
#endif

/* Without `volatile`, NVIDIA's compiler turns this back into a division of floats. */
static widest quotient(widest a, widest b) {
    volatile widest divisor = b;
    return a / divisor;
}

#if INTEGER

/* The least integer % -1 would trap, as would a zero divisor, whose result isn't judged. */
static value truncated_remainder(value a, value b) {
    return b == 0 || (b < 0 && b == -1) ? 0 : a % b;
}

static value power(value base, value exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    ulong result = 1;
    for (ulong square = base; exponent; exponent >>= 1, square *= square)
        result *= exponent & 1 ? square : 1;
    return result;
}

__kernel void KEVAL_NAME(true_divide)(__global const stored *a, __global const stored *b,
                                      __global float *y, __constant keval_args *args) {
    if (in_range(args))
        y[keval_output(args, get_global_id(0))] =
            quotient((float)load(a, args, 0), (float)load(b, args, 1));
}

#else

static value truncated_remainder(value a, value b) {
    return fmod(a, b);
}

static value power(value base, value exponent) {
    return pow(base, exponent);
}

__kernel void KEVAL_NAME(true_divide)(__global const stored *a, __global const stored *b,
                                      __global stored *y, __constant keval_args *args) {
    if (in_range(args))
        store(y, args, quotient(load(a, args, 0), load(b, args, 1)));
}

/* SplitMix64's output function. */
static ulong scramble(ulong word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9UL;
    word = (word ^ word >> 27) * 0x94d049bb133111ebUL;
    return word ^ word >> 31;
}

__kernel void KEVAL_NAME(exponential)(__global stored *y, __constant keval_args *args) {
    if (!in_range(args))
        return;
    ulong word = scramble(scramble(args->seed) + get_global_id(0) * 0x9e3779b97f4a7c15UL);
#if KEVAL_DTYPE_float64
    store(y, args, -log(((word >> 12) + 0.5) * 0x1p-52) / args->double_params[0]);
#else
    store(y, args, -log(((word >> 41) + 0.5f) * 0x1p-23f) / args->params[0]);
#endif
}

#endif

__kernel void KEVAL_NAME(remainder)(__global const stored *a, __global const stored *b,
                                    __global stored *y, __constant keval_args *args) {
    if (!in_range(args))
        return;
    value divisor = load(b, args, 1), rest = truncated_remainder(load(a, args, 0), divisor);
    store(y, args, rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest);
}

__kernel void KEVAL_NAME(heaviside)(__global const stored *x, __global const stored *values,
                                    __global stored *y, __constant keval_args *args) {
    if (!in_range(args))
        return;
    value input = load(x, args, 0);
    if (input != input && args->integer_params[0]) /* propagate_nan */
        store(y, args, input);
    else
        store(y, args, input == 0 ? load(values, args, 1) : input > 0);
}

__kernel void KEVAL_NAME(pow_scalar)(__global const stored *x, __global const stored *exponent,
                                     __global stored *y, __constant keval_args *args) {
    if (in_range(args))
        store(y, args, power(load(x, args, 0), load(exponent, args, 1)));
}
