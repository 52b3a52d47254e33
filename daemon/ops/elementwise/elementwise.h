/* What the catalogue says of an elementwise op: its reference, its tolerance and its inputs. */
#pragma once

#include "daemon/ops/reference.h"

/* A block of an op's inputs, broadcast. Float inputs are in `reals`, the others in `integers`. */
struct kv_arguments {
    const kv_spec *spec;
    int64_t count;
    _Alignas(64) double reals[KV_MAX_OPERANDS][KV_BLOCK];
    int64_t integers[KV_MAX_OPERANDS][KV_BLOCK];
};

/* Room for a kv_reference_block's arrays. */
typedef struct {
    _Alignas(64) double high[KV_BLOCK], low[KV_BLOCK], bound[KV_BLOCK];
    int64_t integers[KV_BLOCK];
    uint8_t undefined[KV_BLOCK];
    bool has_low;
} kv_estimates;

typedef struct {
    double low, high;
} kv_real_range;

struct kv_elementwise {
    /* The float reference, in one of three forms: in double, which screens the narrower dtypes; in
     * long double, which screens float64; and in MPFR, returning its ternary value. An op whose
     * double result is exact gives only the first. The general form takes inputs, then params. */
    struct {
        double (*narrow)(double);
        long double (*wide)(long double);
        int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    } unary;
    struct {
        double (*narrow)(double, double);
        long double (*wide)(long double, long double);
        int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
    } binary;
    struct {
        double (*narrow)(const double *x);
        long double (*wide)(const double *x);
        int (*exact)(mpfr_ptr result, const double *x);
    } general;

    /* The double form is one IEEE operation, so rounding it again gives the expected value. */
    bool rounds_right;

    /* The integer reference, before wrapping to the dtype. A unary op ignores `b`. */
    int64_t (*integer)(int64_t a, int64_t b);
    uint64_t (*uint64)(uint64_t a, uint64_t b); /* where that would take a top bit for a sign */

    /* Optional: a whole block at once, for speed or where the forms above don't fit. False leaves
     * the block to them. */
    bool (*block)(const kv_arguments *arguments, kv_estimates *estimates);

    /* Optional: flags the elements that have no defined result, and says whether there are any.
     * The generator then changes `input` there, to what `repair` gives or else to 1. */
    struct {
        bool (*find)(const kv_arguments *arguments, uint8_t *flags);
        int input;
        kv_number (*repair)(const kv_spec *spec, kv_number value);
    } undefined;

    /* Optional: whether a value that missed is another answer that sound libraries give. */
    bool (*accepts)(const kv_spec *spec, const kv_number *inputs, kv_number actual);
    bool accepts_under_exact;

    /* The default tolerance: ULPs in float32 and float64, where 0 is correctly rounded, and any
     * other number means 1 in the 16-bit types. The floor is absolute, in epsilons and in smallest
     * normal values of the working precision. */
    double ulp;
    double opencl_ulp, opencl_half_ulp; /* in float32 and float16, where that rule is irregular */
    bool exact_in_16_bits;
    double floor_epsilons, floor_normals;

    /* Optional: the absolute error that "compute":"fast" allows, given the inputs, then the params,
     * and the result. See approximations.h. */
    double (*fast_error)(const double *x, double result);

    /* Inputs. These are part of the generator's released versions: changing them changes bytes. */
    kv_real_range typical[KV_MAX_OPERANDS];         /* floats; default -10 to 10 */
    kv_real_range typical_integer[KV_MAX_OPERANDS]; /* cut to the dtype; default -100 to 100 */
    kv_points hard_points;                          /* used with both signs */

    kv_points probe_scalars; /* what a plan tries, if not the usual ones */

    /* Ops that this one is mistaken for, separated by spaces. */
    const char *lookalikes;
};

extern const kv_signature kv_unary, kv_binary, kv_binary_test, kv_quotient, kv_with_scalar,
    kv_choice, kv_conversion;

/* Each ends with a NULL name. */
extern const kv_op kv_basic_ops[], kv_elementary_ops[], kv_activation_ops[], kv_arithmetic_ops[],
    kv_division_ops[], kv_power_ops[], kv_comparison_ops[], kv_bitwise_ops[], kv_selection_ops[],
    kv_cast_ops[];

/* The inputs as the output's shape sees them, coalesced. */
void kv_inputs_broadcast(const kv_operands *operands, kv_view *broadcast);

/* Reads a block from input views that are already broadcast to the output's shape. */
void kv_arguments_read(kv_arguments *arguments, const kv_spec *spec, const kv_view *inputs,
                       int64_t first, int64_t count);

/* A block of one element. */
void kv_arguments_set(kv_arguments *arguments, const kv_spec *spec, const kv_number *inputs);

/* The inputs of element i. */
void kv_arguments_get(const kv_arguments *arguments, int64_t i, kv_number *inputs);

/* Screens a block. The result points into `estimates`; the caller sets its `first`. */
kv_reference_block kv_elementwise_screen(const kv_arguments *arguments, kv_estimates *estimates);

/* One float result from MPFR, moved off any value that it only rounded to. `result` must come from
 * mpfr_init2, as its precision may grow. */
void kv_elementwise_exact(const kv_spec *spec, const kv_number *inputs, mpfr_t result);

/* Whether the op's fast_error applies. No float64 instruction is approximate unless asked to be. */
bool kv_has_fast_error(const kv_elementwise *op, kv_compute compute, kv_dtype output);

/* Whether the inputs have a float dtype; and one that a double can screen. */
bool kv_arguments_are_real(const kv_arguments *arguments);
bool kv_arguments_are_narrow(const kv_arguments *arguments);
