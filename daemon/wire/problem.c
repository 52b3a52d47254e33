#include "daemon/wire/problem.h"

void kv_write_problem(kv_writer *out, const kv_error *error) {
    static const char *const titles[] = {[KV_MALFORMED - 400] = "Bad Request",
                                         [KV_UNAUTHORIZED - 400] = "Unauthorized",
                                         [KV_FORBIDDEN - 400] = "Forbidden",
                                         [KV_NOT_FOUND - 400] = "Not Found",
                                         [KV_WRONG_METHOD - 400] = "Method Not Allowed",
                                         [KV_CONFLICT - 400] = "Conflict",
                                         [KV_TOO_LARGE - 400] = "Content Too Large",
                                         [KV_INVALID - 400] = "Unprocessable Content",
                                         [KV_BUSY - 400] = "Too Many Requests",
                                         [KV_INTERNAL - 400] = "Internal Server Error",
                                         [KV_UNAVAILABLE - 400] = "Service Unavailable"};
    kv_begin_object(out, NULL);
    kv_write_text(out, "type", "about:blank");
    kv_write_text(out, "title", titles[error->kind - 400]);
    kv_write_integer(out, "status", error->kind);
    kv_write_text(out, "detail", error->detail);
    kv_write_text(out, "pointer", error->pointer);
    kv_end_object(out);
}
