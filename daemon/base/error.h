/* An error carries a message written for the user. A function that can fail takes a kv_error last
 * and returns false or NULL after filling it. */
#pragma once

#include <stdbool.h>

/* Each value is the HTTP status that reports it. */
typedef enum {
    KV_MALFORMED = 400,
    KV_UNAUTHORIZED = 401,
    KV_FORBIDDEN = 403,
    KV_NOT_FOUND = 404,
    KV_WRONG_METHOD = 405,
    KV_CONFLICT = 409,
    KV_TOO_LARGE = 413,
    KV_INVALID = 422,
    KV_BUSY = 429,
    KV_INTERNAL = 500,
    KV_UNAVAILABLE = 503
} kv_error_kind;

typedef struct {
    kv_error_kind kind;
    char pointer[128]; /* a JSON pointer to the field at fault, or "" */
    char detail[512];
} kv_error;

/* Both return false, so that a caller can `return kv_fail(...)`. */
bool kv_fail(kv_error *error, kv_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool kv_invalid(kv_error *error, const char *pointer, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts a prefix, such as "/jobs/3", before the error's pointer. Returns false. */
bool kv_error_within(kv_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
