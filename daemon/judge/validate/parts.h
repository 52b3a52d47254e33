/* The parts of kv_spec_validate, in the order that it calls them. */
#pragma once

#include "daemon/ops/axes.h"

/* Settles the job's dtype, which a promotion may change. */
bool kv_job_dtype_validate(kv_spec *spec, kv_error *error);

bool kv_tolerance_validate(const kv_spec *spec, kv_error *error);
bool kv_offer_validate(const kv_spec *spec, const kv_axes *axes, kv_error *error);

/* Holds each tensor's dtype to its rule. A plan's outputs stay without one unless it was given. */
bool kv_tensor_dtypes_validate(kv_spec *spec, kv_error *error);

/* Errors point within the tensor object. */
bool kv_fill_validate(kv_tensor_spec *tensor, kv_error *error);

/* Gives each tensor of a single case its shape, and then its layout. */
bool kv_shapes_validate(kv_spec *spec, const kv_axes *axes, kv_extents *extents, kv_error *error);
bool kv_layouts_validate(kv_spec *spec, kv_error *error);

/* Whether a single case lies within its own offer. */
bool kv_case_is_offered(const kv_spec *spec, const kv_axes *axes, const kv_extents *extents,
                        kv_error *error);

/* Puts the way to tensor t before the error's pointer. Returns false. */
static inline bool kv_error_within_tensor(const kv_spec *spec, int t, kv_error *error) {
    if (t < spec->input_count)
        return kv_error_within(error, "/inputs/%d", t);
    return spec->output_count == 1 ? kv_error_within(error, "/output")
                                   : kv_error_within(error, "/outputs/%d", t - spec->input_count);
}

bool kv_bench_validate(kv_spec *spec, kv_error *error);
