/* Sampler kernels for tests: sound ones written in different ways, and faulty ones. */
#pragma once

#include "kernels/tensor/dtype.h"

typedef enum {
    EXPONENTIAL,
    UNIFORM,
    NORMAL,
    LOG_NORMAL,
    CAUCHY,
    BERNOULLI,
    RANDINT,
    GEOMETRIC,
    SAMPLER_END
} sampler_op;
extern const char *const sampler_names[SAMPLER_END];

/* One call, whose elements are drawn in row-major order. */
typedef struct {
    sampler_op op;
    kv_dtype dtype;
    double a, b; /* the op's parameters */
    uint64_t seed;
    int64_t count, index;

    /* For sequential generators; they start as zeros. */
    uint64_t state[4];
    double spare;
} drawing;

/* The element at `index`, which is then rounded to the dtype. */
typedef double draw_function(drawing *call);

typedef struct {
    const char *name; /* NULL ends a list */
    draw_function *draw;
} named_kernel;

extern const named_kernel sound_kernels[], faulty_kernels[];

/* The parts of the sound kernel "float24", on which the faulty ones are built. */
uint64_t counter_word(uint64_t seed, uint64_t counter);
double float24_from_word(const drawing *call, uint64_t word);
double float24(drawing *call);
