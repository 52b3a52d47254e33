/* What surrounds a kernel call: poison in the output, and canaries around each tensor. */
#pragma once

#include "daemon/backend/backend.h"

/* Where a tensor lies in its region. Against a guard page, even a read past its end shows. */
typedef enum { KV_BETWEEN_CANARIES, KV_AGAINST_END, KV_AGAINST_START } kv_placement;

uint64_t kv_region_bytes(const kv_tensor_spec *tensor);
char *kv_region_place(kv_region region, const kv_tensor_spec *tensor, kv_placement placement);

/* Bytes of the region that were overwritten, counted from the storage to the furthest. */
typedef struct {
    int64_t before, after;
} kv_overrun;

void kv_canaries_set(kv_region region, const kv_view *view, uint8_t canary);
kv_overrun kv_canaries_check(kv_region region, const kv_view *view, uint8_t canary);

/* An element that no kernel would write by chance: a NaN on even calls, a finite one on odd. */
uint64_t kv_poison(kv_dtype dtype, int call);

/* The position of the first element outside the view that doesn't hold `element`, or -1. */
int64_t kv_padding_find_change(const kv_view *view, uint64_t element);
/* Likewise, where it differs from another storage of the same layout. */
int64_t kv_padding_find_difference(const kv_view *view, const void *other);
void kv_padding_zero(const kv_view *view);
