/* Samples from the sound test kernels, to be spoiled and judged. */
#pragma once

#include "daemon/judge/sampler/battery.h"
#include "daemon/judge/sampler/law.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "tests/mutants/samplers/kernels.h"

typedef struct {
    kv_spec spec; /* without its tensor, which is this */
    kv_tensor_spec output;
    kv_law law;
    kv_view view;
    int64_t count;
} sample;

/* `a` and `b` are the op's parameters. Free `view.storage`. */
sample draw_sample(sampler_op op, kv_dtype dtype, double a, double b, int64_t count, uint64_t seed);

void set_draw(const sample *drawn, int64_t index, double value);
void copy_draws(const sample *drawn, int64_t to, int64_t from, int64_t count);

/* All the tests at the default alpha. `next` may be NULL. */
kv_result judge_sample(const sample *drawn, const sample *next, kv_executor *executor);
