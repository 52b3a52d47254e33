/* What each elementwise function and each function of a row passes back to its operands. */
#pragma once

#include "daemon/definition/trace/build.h"

/* From the gradient `g` of a node and its result `y`, that of its arg k, in that arg's shape. It is
 * None where nothing is passed back. */
kv_value kv_derive_map(kv_tracer *tracer, const kv_node *node, int k, kv_term y, kv_term g);

/* For rows that don't compare. `row_dots` may be a softmax's sums of g * y, found another way. */
kv_value kv_derive_rows(kv_tracer *tracer, const kv_node *node, kv_term y, kv_term g,
                        const kv_term *row_dots);
