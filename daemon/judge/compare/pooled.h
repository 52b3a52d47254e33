/* The pooled test. Errors that each lie within their limit may still be too large, or lean,
 * together. */
#pragma once

#include "daemon/judge/compare/comparison.h"
#include "daemon/judge/compare/tally.h"

/* For a block that has spreads. `output` is its elements, packed. */
void kv_tally_pooled(const kv_comparison *comparison, const kv_reference_block *block,
                     const void *output, kv_tally *tally);
