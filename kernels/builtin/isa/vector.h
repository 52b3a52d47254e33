/* Vector types and primitives for the instruction set that this file is compiled for (KV_ISA) and
 * the lane width that its includer names (KV_LANE_BITS).
 *
 * A mask is a vint with all of a lane's bits set or clear, as comparisons give. Each instruction
 * set's header provides:
 *   mul_add(a, b, c)        a * b + c, fused where that is fast
 *   exact_mul_add(a, b, c)  the same, always rounded once
 *   at_most, at_least       (x, limit): NaN for a NaN x
 *   square_root, round_even, round_down, round_up, round_to_zero
 *   any(mask)
 *   any_above(x, y)         any(x > y), on integers
 *   multiply_low_words      the 64-bit products of the low halves of 64-bit lanes
 *   SLEEF(name, accuracy)   the name of a SLEEF function on vreal
 *   load_halves, store_halves  float16 conversions, where it defines HAS_HALVES */
#pragma once

#include "kernels/tensor/bits.h"

#include <float.h>
#include <math.h>
#include <sleef.h>
#include <stdbool.h>

#ifndef KV_ISA
#define KV_ISA scalar
#endif

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define ISA_SYMBOL(prefix) JOIN(prefix, KV_ISA)

/* For a helper that is large beside the cost of a call: each copy takes time to compile six times.
 */
#define NOT_INLINED static __attribute__((noinline))

/* Goes before a loop over a vector's lanes. Clang unrolls those, and warns if told otherwise. */
#ifdef __clang__
#define ALL_LANES_AT_ONCE
#else
#define ALL_LANES_AT_ONCE _Pragma("omp simd")
#endif

#if KV_LANE_BITS == 32
typedef float real;
typedef int32_t integer;
typedef uint32_t word;
typedef uint64_t double_word;
#define BY_WIDTH(narrow, wide) narrow
#else
typedef double real;
typedef int64_t integer;
typedef uint64_t word;
typedef unsigned __int128 double_word;
#define BY_WIDTH(narrow, wide) wide
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

enum {
    CACHE_LINE = 64,
    LANES = VECTOR_BYTES / sizeof(real),
    FRACTION_BITS = BY_WIDTH(FLT_MANT_DIG, DBL_MANT_DIG) - 1,
    EXPONENT_BIAS = BY_WIDTH(FLT_MAX_EXP, DBL_MAX_EXP) - 1
};

#define REAL_MAX BY_WIDTH(FLT_MAX, DBL_MAX)
#define REAL_MIN_NORMAL BY_WIDTH(FLT_MIN, DBL_MIN)
#define ALL_WHOLE BY_WIDTH(0x1p23F, 0x1p52) /* from here up, no value has a fraction */
#define SIGN_BIT BY_WIDTH(INT32_MIN, INT64_MIN)

typedef real vreal __attribute__((vector_size(VECTOR_BYTES)));
typedef integer vint __attribute__((vector_size(VECTOR_BYTES)));
typedef word vword __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vword64 __attribute__((vector_size(VECTOR_BYTES)));

/* As many lanes as a vreal, whatever its width. */
typedef double wide_vreal __attribute__((vector_size(LANES * sizeof(double))));
typedef int32_t vint32 __attribute__((vector_size(LANES * sizeof(int32_t))));

/* Tensors are aligned to their elements only. */
typedef vreal unaligned_vreal __attribute__((aligned(sizeof(real)), may_alias));
typedef vint32 unaligned_vint32 __attribute__((aligned(sizeof(int32_t)), may_alias));

KV_INLINE vreal load(const real *from) {
    return *(const unaligned_vreal *)from;
}

KV_INLINE void store(real *to, vreal x) {
    *(unaligned_vreal *)to = x;
}

KV_INLINE vreal splat(real value) {
    return value - (vreal){0};
}

KV_INLINE vint splat_integer(integer value) {
    return value + (vint){0};
}

KV_INLINE vint choose_integer(vint mask, vint yes, vint no) {
    return (mask & yes) | (~mask & no);
}

KV_INLINE vreal choose(vint mask, vreal yes, vreal no) {
    return (vreal)choose_integer(mask, (vint)yes, (vint)no);
}

/* Zero outside the mask. */
KV_INLINE vreal keep(vint mask, vreal x) {
    return (vreal)(mask & (vint)x);
}

KV_INLINE vreal magnitude(vreal x) {
    return (vreal)((vint)x & ~SIGN_BIT);
}

KV_INLINE vreal with_sign_of(vreal x, vreal sign) {
    return (vreal)((vint)magnitude(x) | ((vint)sign & SIGN_BIT));
}

KV_INLINE vint is_nan(vreal x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

/* Asks for the memory that a loop will come to soon. Arithmetic fills the processor's window long
 * before it would get there by itself. */
KV_INLINE void fetch_ahead(const void *place) {
    __builtin_prefetch((const char *)place + 2048);
}

#if defined(__AVX2__)
#include "kernels/builtin/isa/avx.h"
#elif defined(KV_ISA_IS_NEON)
#include "kernels/builtin/isa/neon.h"
#else
#include "kernels/builtin/isa/baseline.h"
#endif

/* Whether any lane is not from `low` to `high`. Shifting the range to the bottom of the integers
 * leaves one comparison. */
KV_INLINE bool any_integer_outside(vint x, vint low, vint high) {
    vword shift = (word)SIGN_BIT - (vword)low;
    return any_above((vint)((vword)x + shift), (vint)((vword)high + shift));
}

/* The same for positive bounds, outside which NaN lies too. */
KV_INLINE bool any_outside(vreal x, real low, real high) {
    return any_integer_outside((vint)x, (vint)splat(low), (vint)splat(high));
}
