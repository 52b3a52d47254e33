/* The rules for one element, applied with care. The sieve spares most elements this. */
#pragma once

#include "daemon/judge/compare/comparison.h"

/* One output element and its reference. */
typedef struct {
    const kv_comparison *comparison;
    const kv_reference_block *block;
    int64_t slot;            /* in the block */
    const kv_number *inputs; /* or NULL */
    kv_number actual;
} kv_element;

typedef struct {
    kv_number expected;
    long double exact, error; /* error is actual - exact; infinite where it can't be measured */
    long double ulp;          /* of the exact result */
    double ulps;              /* the error's size in those */
    double allowed;           /* the largest absolute error that the limits allow */
    bool passes;
    bool excused; /* it passes as another accepted answer, so its error means nothing */
    bool flushed; /* it would pass with flush_subnormals */
} kv_element_verdict;

kv_element_verdict kv_element_judge(const kv_element *element);

/* The correctly rounded result. */
double kv_element_expected(const kv_element *element);

/* Measures a float element against MPFR. Only the figures mean anything. */
kv_element_verdict kv_element_measure_exactly(const kv_comparison *comparison, int64_t index,
                                              const kv_number *inputs, double actual);

/* The absolute error that atol, rtol and the named rules allow around a value. */
double kv_limits_allow(const kv_limits *limits, double magnitude);
