/* What makes a defined op's generated input fit for a quantised format. Every value here is part of
 * the released generators. */
#pragma once

#include "daemon/judge/inputs/declared.h"

/* As kv_declared_draw, but so that every code occurs and every scale is realistic. */
void kv_packed_draw(const kv_declared_source *source, int64_t first, int64_t count,
                    const uint64_t *words, double *reals, int64_t *integers);
