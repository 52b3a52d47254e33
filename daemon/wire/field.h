/* Reading JSON as people type it, with errors that say where and why. Names take any letter case,
 * and numbers may be strings. A null member counts as omitted.
 *
 * Given an omitted field, each reader succeeds and leaves its result alone. */
#pragma once

#include "daemon/base/text.h"
#include "daemon/wire/json.h"

/* A value and the way to it. Its parent must outlive it. */
typedef struct kv_field kv_field;
struct kv_field {
    const json_t *json; /* NULL if omitted */
    const kv_field *parent;
    const char *key; /* NULL in a list */
    size_t index;
    kv_error *error;
};

kv_field kv_field_item(const kv_field *list, size_t index);
kv_field kv_field_member(const kv_field *object, const char *key);

/* Puts the way to the field before its error's pointer. Returns false. */
bool kv_field_within(const kv_field *field);

/* These return false. The message goes on from the field's name: "shapes[0][1] must be ...". */
bool kv_field_fail(const kv_field *field, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool kv_field_must_be(const kv_field *field, const char *wanted);
bool kv_field_unknown(const kv_field *field, const char *noun, const kv_suggestion *suggestion);

/* Sorts an object's members by name into `members`. An unknown one is an error. */
bool kv_read_members(const kv_field *object, const char *const *names, int count,
                     kv_field *members);

/* Text shorter than `size`, as it stands. It lives as long as the JSON. */
bool kv_read_text(const kv_field *field, size_t size, const char **text);

/* The same without the spaces around it, as a copy. */
bool kv_read_name(const kv_field *field, char *name, size_t size);

/* The index of one of `names`, where "" stands for no choice. */
bool kv_read_choice(const kv_field *field, const char *noun, const char *const *names, int count,
                    int *choice);

/* One or a list of names[first] to names[end - 1], as a set of bits. */
bool kv_read_choices(const kv_field *field, const char *noun, const char *const *names, int first,
                     int end, unsigned *set);

/* Whether the field is a number, or a string that spells one. */
bool kv_field_is_number(const kv_field *field);

bool kv_read_number(const kv_field *field, kv_number *number);
bool kv_read_real(const kv_field *field, double *real);
bool kv_read_integer(const kv_field *field, int64_t low, int64_t high, int64_t *integer);
bool kv_read_seed(const kv_field *field, uint64_t *seed);
bool kv_read_flag(const kv_field *field, bool *flag);

/* A list of extents or strides. One alone stands for a list of one. */
bool kv_read_shape(const kv_field *field, kv_shape *shape);
