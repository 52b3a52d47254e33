/* Reverse-mode differentiation: more nodes, in the same graph. */
#pragma once

#include "daemon/definition/trace/build.h"

typedef struct kv_reverse kv_reverse;

/* For the graph as it stands, towards that set of inputs. It lives as long as the trace. */
kv_reverse *kv_reverse_new(kv_tracer *tracer, uint64_t inputs);

/* `gradient` has the output's shape. */
void kv_reverse_seed(kv_reverse *reverse, kv_term output, kv_term gradient);

void kv_reverse_run(kv_reverse *reverse);

/* Of a whole input. It is to be an output, since ties are settled by what the kernel wrote there.
 */
kv_term kv_reverse_gradient(kv_reverse *reverse, kv_term input);
