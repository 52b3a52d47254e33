/* The families of kernels. They are headers so that each is written once for both lane widths, and
 * the intrinsics are parsed once for all of them. */
#pragma once

#include "kernels/builtin/ops/activations.h"
#include "kernels/builtin/ops/arithmetic.h"
#include "kernels/builtin/ops/cast.h"
#include "kernels/builtin/ops/division.h"
#include "kernels/builtin/ops/elementary.h"
#include "kernels/builtin/ops/logic.h"
#include "kernels/builtin/ops/matmul.h"
#include "kernels/builtin/ops/models.h"
#include "kernels/builtin/ops/normalisations.h"
#include "kernels/builtin/ops/power.h"
#include "kernels/builtin/ops/reductions.h"
#include "kernels/builtin/ops/samplers.h"
#include "kernels/builtin/sort.h"

#if KV_LANE_BITS == 64
#include "kernels/builtin/ops/uint64.h"
#endif

/* The first kernel that has an op's name and takes its dtype serves. */
const kv_kernel *const ISA_SYMBOL(BY_WIDTH(kv_lanes32_, kv_lanes64_))[] = {
#if KV_LANE_BITS == 64
    uint64_kernels,
#endif
    activation_kernels,    arithmetic_kernels,
    cast_kernels,          division_kernels,
    elementary_kernels,    logic_kernels,
    matmul_kernels,        model_kernels,
    normalisation_kernels, power_kernels,
    reduction_kernels,     sampler_kernels,
    kv_sort_kernels,       NULL};
