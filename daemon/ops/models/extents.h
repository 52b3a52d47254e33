/* What the catalogue's defined ops need of their axes, which a plan would seldom hit by chance.
 * Other ops' extents are left as they are. */
#pragma once

#include "daemon/ops/axes.h"

/* Moves extents, within the job's bounds, to nearby ones that suit each other and its params. */
void kv_suit_extents(const kv_spec *job, const kv_axes *axes, kv_extents *extents);

/* Makes filters, batches and heads as short as real ones are, unless the job gives them a limit, so
 * that the tiled axes can be long. Returns a bit for each axis that it changed. */
unsigned kv_shorten_axes(const kv_spec *job, const kv_axes *axes, kv_extents *extents);
