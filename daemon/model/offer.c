#include "daemon/model/offer.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <stdlib.h>

const char *const kv_layouts_names[KV_LAYOUTS_END] = {"any", "rows", "contiguous"};

void kv_offer_copy(kv_offer *copy, const kv_offer *offer) {
    *copy = *offer;
    copy->bounds = kv_copy(offer->bounds, (size_t)offer->bound_count, sizeof(kv_bound));
}

void kv_offer_free(kv_offer *offer) {
    free(offer->bounds);
    *offer = (kv_offer){0};
}

kv_bound *kv_offer_add_bound(kv_offer *offer, const char *axis) {
    offer->bounds = kv_reallocate(offer->bounds, (size_t)offer->bound_count + 1, sizeof(kv_bound));
    kv_bound *bound = &offer->bounds[offer->bound_count++];
    *bound = (kv_bound){.min = 1, .max = KV_MAX_ELEMENTS, .multiple_of = 1};
    kv_text_append(bound->axis, sizeof bound->axis, "%s", axis);
    return bound;
}

const kv_bound *kv_offer_bound(const kv_offer *offer, const char *axis) {
    for (int i = 0; i < offer->bound_count; i++)
        if (strcmp(offer->bounds[i].axis, axis) == 0)
            return &offer->bounds[i];
    return NULL;
}

bool kv_offer_takes_rank(const kv_offer *offer, int rank) {
    return !offer->ranks || offer->ranks >> rank & 1;
}

bool kv_offer_takes_layout(const kv_offer *offer, const kv_layout *layout) {
    int last = layout->shape.rank - 1;
    if (offer->layouts == KV_DENSE_ROWS)
        return last < 0 || layout->strides[last] == 1;
    kv_layout packed = kv_layout_contiguous(&layout->shape);
    size_t bytes = (size_t)layout->shape.rank * sizeof *packed.strides;
    return offer->layouts == KV_ANY_LAYOUT ||
           (layout->offset == 0 && memcmp(layout->strides, packed.strides, bytes) == 0);
}

static bool meets_rules(const kv_bound *bound, int64_t extent) {
    return extent >= bound->min && extent <= bound->max && extent % bound->multiple_of == 0 &&
           (!bound->power_of_two || __builtin_popcountll((uint64_t)extent) == 1);
}

/* `direction` is 1 or -1. */
static int64_t nearest_allowed(const kv_bound *bound, int64_t extent, int direction) {
    if (!bound)
        return extent;
    if (!bound->choice_count && !bound->power_of_two) {
        int64_t step = bound->multiple_of;
        extent = direction > 0 ? kv_divide_up(kv_max(extent, bound->min), step) * step
                               : kv_min(extent, bound->max) / step * step;
        return meets_rules(bound, extent) ? extent : -1;
    }
    int count = bound->choice_count ? bound->choice_count : __builtin_ctzll(KV_MAX_ELEMENTS) + 1;
    for (int i = direction > 0 ? 0 : count - 1; i >= 0 && i < count; i += direction) {
        int64_t candidate = bound->choice_count ? bound->one_of[i] : INT64_C(1) << i;
        if ((candidate - extent) * direction >= 0 && meets_rules(bound, candidate))
            return candidate;
    }
    return -1;
}

int64_t kv_bound_up(const kv_bound *bound, int64_t extent) {
    return nearest_allowed(bound, extent, 1);
}

int64_t kv_bound_down(const kv_bound *bound, int64_t extent) {
    return extent < 0 ? -1 : nearest_allowed(bound, extent, -1);
}

kv_bound_text kv_bound_format(const kv_bound *bound) {
    kv_bound_text out = {""};
    char *text = out.text;
    kv_text_append(text, sizeof out, "%s", bound->axis);
    for (int i = 0; i < bound->choice_count; i++)
        kv_text_append(text, sizeof out, " %s %" PRId64, i ? "or" : "equal to", bound->one_of[i]);
    if (bound->power_of_two)
        kv_text_append(text, sizeof out, " in powers of two");
    if (bound->multiple_of > 1)
        kv_text_append(text, sizeof out, " %s multiples of %" PRId64,
                       bound->power_of_two ? "that are" : "in", bound->multiple_of);
    if (bound->max < KV_MAX_ELEMENTS)
        kv_text_append(text, sizeof out, " from %" PRId64 " to %" PRId64, bound->min, bound->max);
    else if (bound->min > 1 || strcmp(text, bound->axis) == 0)
        kv_text_append(text, sizeof out, " from %" PRId64 " up", bound->min);
    return out;
}

int kv_offer_limit_count(const kv_offer *offer) {
    return offer->bound_count + 2;
}

kv_bound_text kv_offer_limit(const kv_offer *offer, int index) {
    static const char *const layouts[] = {"", "tensors whose last axis is dense",
                                          "contiguous tensors, none of them broadcast"};
    kv_bound_text out = {""};
    if (index < offer->bound_count)
        return kv_bound_format(&offer->bounds[index]);
    if (index > offer->bound_count)
        kv_text_append(out.text, sizeof out, "%s", layouts[offer->layouts]);
    for (int rank = 0; index == offer->bound_count && rank <= KV_MAX_RANK; rank++)
        if (offer->ranks >> rank & 1)
            kv_text_append(out.text, sizeof out, "%s %d", *out.text ? " or" : "rank", rank);
    return out;
}

void kv_offer_describe(const kv_offer *offer, char *text, size_t size) {
    const char *separator = "";
    for (int i = 0; i < kv_offer_limit_count(offer); i++) {
        kv_bound_text limit = kv_offer_limit(offer, i);
        if (!*limit.text)
            continue;
        kv_text_append(text, size, "%s%s", separator, limit.text);
        separator = ", ";
    }
}
