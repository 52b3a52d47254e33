/* What a defined op's steps say of shapes, found by tracing them. */
#pragma once

#include "daemon/ops/axes.h"

/* Gives the outputs of a single case their shapes and dtypes, and checks its inputs' ranges. */
bool kv_shape_outputs(kv_spec *spec, kv_error *error);

/* Checks that the steps hold at some extents within a plan's bounds, and gives its outputs their
 * dtypes. */
bool kv_try_steps(kv_spec *job, const kv_axes *axes, kv_error *error);

/* What one evaluation of a job costs at those extents, in elements. Negative if the steps refuse
 * them. */
double kv_work_at(const kv_spec *job, const kv_axes *axes, const kv_extents *extents);

/* The same for a validated single case. */
double kv_work_of_case(const kv_spec *spec);

/* The multiply-adds of its products and convolutions. */
double kv_product_terms_of_case(const kv_spec *spec);

/* Each axis's bound: a validated plan's own, narrowed to the least extent and the multiples that
 * the steps need. Gives what one trace costs, in nodes. */
int kv_learn_bounds(const kv_spec *job, const kv_axes *axes, kv_bound *bounds);

/* The named axis that each axis of a single case's output follows, or KV_FIXED. */
void kv_label_output(const kv_spec *spec, const kv_axes *axes, int output, int *labels);
