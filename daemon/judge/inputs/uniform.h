/* The `uniform` fill. Every value here is part of the released generators. */
#pragma once

#include "daemon/model/spec.h"

/* From a whole random word each, for float64. */
void kv_uniform_draw(const kv_number *range, int64_t count, const uint64_t *words, double *reals);

/* A dtype of up to 32 bits needs only half a word for each element, which stands for a word's top
 * half. Gives the elements packed. */
void kv_uniform_draw_narrow(kv_dtype dtype, const kv_number *range, int64_t count,
                            const uint32_t *halves, void *packed);
