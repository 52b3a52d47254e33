/* What a kernel says that it takes. A plan keeps within it. All zeros is anything but in place. */
#pragma once

#include "kernels/tensor/layout.h"

#include <stddef.h>

/* Far beyond any memory, and small enough that sums of sizes can't overflow. */
#define KV_MAX_ELEMENTS (INT64_C(1) << 48)

enum { KV_AXIS_NAME_SIZE = 24, KV_MAX_AXES = 24, KV_MAX_CHOICES = 16 };

/* The extents of one named axis. */
typedef struct {
    char axis[KV_AXIS_NAME_SIZE];
    int64_t min, max, multiple_of; /* 1, KV_MAX_ELEMENTS and 1 unless given */
    bool power_of_two;
    int choice_count;
    int64_t one_of[KV_MAX_CHOICES]; /* rising */
} kv_bound;

typedef enum { KV_ANY_LAYOUT, KV_DENSE_ROWS, KV_CONTIGUOUS, KV_LAYOUTS_END } kv_layouts;
extern const char *const kv_layouts_names[KV_LAYOUTS_END];

typedef struct {
    kv_bound *bounds; /* owned */
    int bound_count;
    kv_layouts layouts;
    unsigned ranks; /* bit N stands for rank N */
    bool in_place;
} kv_offer;

void kv_offer_copy(kv_offer *copy, const kv_offer *offer);
void kv_offer_free(kv_offer *offer);

/* Adds a bound that allows any extent but 0, for the caller to narrow. */
kv_bound *kv_offer_add_bound(kv_offer *offer, const char *axis);

/* NULL if the axis has none. */
const kv_bound *kv_offer_bound(const kv_offer *offer, const char *axis);

bool kv_offer_takes_rank(const kv_offer *offer, int rank);
bool kv_offer_takes_layout(const kv_offer *offer, const kv_layout *layout);

/* The nearest extent that the bound allows, from `extent` up or down; -1 if there is none. A NULL
 * bound allows all. */
int64_t kv_bound_up(const kv_bound *bound, int64_t extent);
int64_t kv_bound_down(const kv_bound *bound, int64_t extent);

/* Such as "k in multiples of 16 from 16 to 400". */
typedef struct {
    char text[160];
} kv_bound_text;
kv_bound_text kv_bound_format(const kv_bound *bound);

/* Appends what an offer is limited to: "k in multiples of 16, rank 2". */
void kv_offer_describe(const kv_offer *offer, char *text, size_t size);

/* Its bounds, then its ranks and its layouts: each limit in words, or "" if there is none. */
int kv_offer_limit_count(const kv_offer *offer);
kv_bound_text kv_offer_limit(const kv_offer *offer, int index);
