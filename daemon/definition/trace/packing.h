/* The primitives that quantised formats are written in. */
#pragma once

#include "daemon/definition/trace/primitives.h"

/* Ends with a NULL usage. */
extern const kv_primitive kv_packing_primitives[];

/* Decoding is exact, so a decoded value that goes straight to a narrower output really rounds.
 * Other terms are left as they are. */
kv_term kv_round_decoded(kv_tracer *tracer, kv_term term, kv_dtype dtype);
