/* Names the cause of a wrong distribution where another one fits. It never decides a verdict. */
#pragma once

#include "daemon/judge/sampler/ks.h"

/* A parameter that was ignored, misread or is otherwise off, or else truncation. The kind is NULL
 * if none fits. */
kv_finding kv_misfit_parameters(const kv_op *op, const kv_draws *draws);

/* What the KS gap shows: modulo bias in randint, or else just where and how large it is. */
kv_finding kv_misfit_gap(const kv_draws *draws, kv_gap gap);
