#include "daemon/base/error.h"

#include "daemon/base/text.h"

static void describe(kv_error *error, kv_error_kind kind, const char *pointer, const char *format,
                     va_list arguments) {
    kv_error fresh = {.kind = kind}; /* the arguments may point into the old error */
    kv_text_append(fresh.pointer, sizeof fresh.pointer, "%s", pointer);
    kv_text_append_list(fresh.detail, sizeof fresh.detail, format, arguments);
    *error = fresh;
}

bool kv_fail(kv_error *error, kv_error_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(error, kind, "", format, arguments);
    va_end(arguments);
    return false;
}

bool kv_invalid(kv_error *error, const char *pointer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(error, KV_INVALID, pointer, format, arguments);
    va_end(arguments);
    return false;
}

bool kv_error_within(kv_error *error, const char *format, ...) {
    kv_error inner = *error;
    error->pointer[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(error->pointer, sizeof error->pointer, format, arguments);
    va_end(arguments);
    kv_text_append(error->pointer, sizeof error->pointer, "%s", inner.pointer);
    return false;
}
