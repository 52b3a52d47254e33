/* `bounds`, `layouts`, `rank` and `in_place`. */
#include "daemon/wire/parts.h"

#include <stdlib.h>
#include <string.h>

enum { MIN, MAX, MULTIPLE_OF, POWER_OF_TWO, ONE_OF, FIELD_END };
static const char *const names[FIELD_END] = {"min", "max", "multiple_of", "power_of_two", "one_of"};

/* A number alone stands for a list of one. */
static bool read_list(const kv_field *field, int64_t most, int64_t *items, int *count) {
    bool is_list = json_is_array(field->json);
    size_t size = is_list ? json_array_size(field->json) : field->json != NULL;
    if (is_list && (size == 0 || size > KV_MAX_CHOICES))
        return kv_field_fail(field, "must list from 1 to %d numbers", KV_MAX_CHOICES);
    for (*count = 0; *count < (int)size; ++*count) {
        kv_field item = is_list ? kv_field_item(field, (size_t)*count) : *field;
        items[*count] = 0;
        if (!kv_read_integer(&item, 0, most, &items[*count]))
            return false;
    }
    return true;
}

static int compare_extents(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static bool read_bound(const kv_field *field, kv_bound *bound) {
    kv_field at[FIELD_END] = {[ONE_OF] = *field};
    if (json_is_object(field->json) && !kv_read_members(field, names, FIELD_END, at))
        return false;
    if (!read_list(&at[ONE_OF], KV_MAX_ELEMENTS, bound->one_of, &bound->choice_count))
        return false;
    qsort(bound->one_of, (size_t)bound->choice_count, sizeof *bound->one_of, compare_extents);
    bound->min = bound->choice_count && bound->one_of[0] == 0 ? 0 : 1;
    return kv_read_integer(&at[MIN], 0, KV_MAX_ELEMENTS, &bound->min) &&
           kv_read_integer(&at[MAX], 0, KV_MAX_ELEMENTS, &bound->max) &&
           kv_read_integer(&at[MULTIPLE_OF], 1, KV_MAX_ELEMENTS, &bound->multiple_of) &&
           kv_read_flag(&at[POWER_OF_TWO], &bound->power_of_two);
}

static int compare_bounds(const void *a, const void *b) {
    return strcmp(((const kv_bound *)a)->axis, ((const kv_bound *)b)->axis);
}

/* In the order of their names, so that the case doesn't depend on how they were typed. */
static bool read_bounds(const kv_field *field, kv_offer *offer) {
    if (field->json &&
        (!json_is_object(field->json) || json_object_size(field->json) > KV_MAX_AXES))
        return kv_field_must_be(field, "an object by axis, such as {\"n\":{\"max\":4096}}");
    const char *axis;
    json_t *value;
    json_object_foreach((json_t *)field->json, axis, value) {
        kv_field bound = kv_field_member(field, axis);
        if (strlen(axis) >= KV_AXIS_NAME_SIZE)
            return kv_field_fail(&bound, "is no axis: names have at most %d bytes",
                                 KV_AXIS_NAME_SIZE - 1);
        if (bound.json && !read_bound(&bound, kv_offer_add_bound(offer, axis)))
            return false;
    }
    if (offer->bounds)
        qsort(offer->bounds, (size_t)offer->bound_count, sizeof(kv_bound), compare_bounds);
    return true;
}

bool kv_read_offer(const kv_field *at, kv_offer *offer) {
    int64_t ranks[KV_MAX_CHOICES];
    int layouts = KV_ANY_LAYOUT, count = 0;
    if (!read_bounds(&at[KV_JOB_BOUNDS], offer) ||
        !read_list(&at[KV_JOB_RANK], KV_MAX_RANK, ranks, &count) ||
        !kv_read_choice(&at[KV_JOB_LAYOUTS], "choice of layouts", kv_layouts_names, KV_LAYOUTS_END,
                        &layouts))
        return false;
    offer->layouts = layouts;
    for (int i = 0; i < count; i++)
        offer->ranks |= 1U << ranks[i];
    return kv_read_flag(&at[KV_JOB_IN_PLACE], &offer->in_place);
}

static void write_bound(kv_writer *out, const kv_bound *bound) {
    kv_begin_object(out, bound->axis);
    if (bound->min != (bound->choice_count && bound->one_of[0] == 0 ? 0 : 1))
        kv_write_integer(out, names[MIN], bound->min);
    if (bound->max != KV_MAX_ELEMENTS)
        kv_write_integer(out, names[MAX], bound->max);
    if (bound->multiple_of != 1)
        kv_write_integer(out, names[MULTIPLE_OF], bound->multiple_of);
    if (bound->power_of_two)
        kv_write_flag(out, names[POWER_OF_TWO], true);
    if (bound->choice_count)
        kv_write_integers(out, names[ONE_OF], bound->one_of, bound->choice_count);
    kv_end_object(out);
}

void kv_write_offer(kv_writer *out, const kv_offer *offer) {
    int64_t ranks[KV_MAX_RANK + 1];
    int count = 0;
    size_t place = kv_begin_object(out, kv_job_field_names[KV_JOB_BOUNDS]);
    for (int i = 0; i < offer->bound_count; i++)
        write_bound(out, &offer->bounds[i]);
    kv_end_or_omit_object(out, place);
    if (offer->layouts)
        kv_write_text(out, kv_job_field_names[KV_JOB_LAYOUTS], kv_layouts_names[offer->layouts]);
    for (int rank = 0; rank <= KV_MAX_RANK; rank++)
        if (offer->ranks >> rank & 1)
            ranks[count++] = rank;
    if (count)
        kv_write_integers(out, kv_job_field_names[KV_JOB_RANK], ranks, count);
    if (offer->in_place)
        kv_write_flag(out, kv_job_field_names[KV_JOB_IN_PLACE], true);
}
