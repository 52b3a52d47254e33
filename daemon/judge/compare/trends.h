/* The sums behind the limits on an output as a whole: its bias, and those of cann and pto. */
#pragma once

#include "daemon/judge/compare/comparison.h"
#include "daemon/judge/compare/tally.h"

bool kv_limits_have_trends(const kv_limits *limits);

/* `expected` is the block's screen, rounded. It is quicker given as `actual` itself where equal. */
void kv_tally_trends(const kv_comparison *comparison, const kv_reference_block *block,
                     const double *actual, const double *expected, kv_tally *tally);
