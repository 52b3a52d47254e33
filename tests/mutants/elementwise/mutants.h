/* The kernels of elementwise.so, whose argument names one. Each is a change to the sound kernel,
 * and tests/api/test_mutants.py says on which op it is tried. */
#pragma once

#include "tests/mutants/elementwise/sound.h"

/* One of the three functions is set. A list ends with a NULL name. */
typedef struct {
    const char *name;
    sound_spoiler *spoil;            /* changes each result */
    void (*alter)(sound_task *task); /* changes the task, which then runs soundly */
    int (*run)(sound_task *task);    /* takes over, and returns a KEVAL_ code */
} mutant;

extern const mutant value_mutants[], indexing_mutants[], memory_mutants[], sound_variants[],
    gpu_kernels[];

/* Elements in the vectors that the kernels pretend to use. */
enum { LANES = 8 };

static inline int64_t vector_body(const sound_task *task) {
    return task->count / LANES * LANES;
}
