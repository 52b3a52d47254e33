/* Binomial tests of the places where KS is blind, because they hold too few draws to move it. */
#pragma once

#include "daemon/judge/sampler/census.h"
#include "daemon/judge/sampler/histogram.h"

/* The counts beyond far quantiles, at both ends. */
kv_finding kv_tails_test(const kv_draws *draws, const kv_census *census);

/* The counts in narrow ranges anywhere, which show spikes, holes and a coarse grid. */
kv_finding kv_ranges_test(const kv_draws *draws, const kv_histogram *histogram);

/* For equally likely integers: how often each bit of the distance from the lowest is set. Counts in
 * ranges can't see a draw that has lost its low bits in a float. */
kv_finding kv_bits_test(const kv_draws *draws);
