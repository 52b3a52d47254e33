/* Input classes for elementwise ops. Every value here is part of the released generators. */
#pragma once

#include "daemon/ops/elementwise/elementwise.h"

enum { KV_MAX_SPECIALS = 160 };

/* An op's special values in one input dtype. */
typedef struct {
    int count;
    kv_number values[KV_MAX_SPECIALS];
} kv_specials;
void kv_specials_list(const kv_spec *spec, kv_dtype dtype, kv_specials *specials);

/* What drawing one input's elements needs. */
typedef struct {
    const kv_spec *spec;
    int k;
    int64_t elements;
    int64_t base; /* where a sweep's slab starts */
    kv_number typical[2];
    kv_specials specials;
    uint64_t rotation; /* where in the specials this seed starts */
} kv_class_source;
void kv_class_source_init(kv_class_source *source, const kv_spec *spec, int k, int64_t elements,
                          int64_t base);

/* Draws a block of elements, packed. `first` is even. */
void kv_class_draw(const kv_class_source *source, int64_t first, int64_t count, void *packed);

/* Makes every `stride`th of a block's elements special, starting with element `first`. */
void kv_specials_draw(const kv_class_source *source, int64_t first, int64_t stride, int64_t count,
                      void *packed);

/* The classes of a block of elements in a `mixed` tensor of that many. */
void kv_mixed_classes(int64_t elements, int64_t first, int64_t count, uint8_t *classes);

/* The scalar of an op that needs one, when the job gives none. */
kv_number kv_draw_scalar(const kv_spec *spec);

/* The bits that an exhaustive input takes from an element's index; 0 for other fills. */
int kv_pattern_bits(const kv_tensor_spec *input);
