#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/http/state.h"
#include "daemon/jobs/disk.h"
#include "daemon/wire/json.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAM_BLOCK = 64 << 10 };

static const char POLICY[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self' data:; connect-src 'self'; base-uri 'none'; "
                             "form-action 'self'; frame-ancestors 'none'";

void kv_reply_header(kv_exchange *exchange, const char *name, const char *value) {
    if (exchange->header_count == KV_MAX_REPLY_HEADERS)
        abort();
    exchange->headers[exchange->header_count].name = kv_duplicate(name);
    exchange->headers[exchange->header_count++].value = kv_duplicate(value);
}

static void add_headers(kv_exchange *exchange, const char *type, struct MHD_Response *response) {
    for (int i = 0; i < exchange->header_count; i++) {
        MHD_add_response_header(response, exchange->headers[i].name, exchange->headers[i].value);
        free(exchange->headers[i].name);
        free(exchange->headers[i].value);
    }
    if (type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (type && strncmp(type, "application/json", 16) != 0)
        MHD_add_response_header(response, "Content-Security-Policy", POLICY);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    const char *origin = kv_exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (kv_access_lists_origin(exchange->server->settings.access, origin)) {
        MHD_add_response_header(response, "Access-Control-Allow-Origin", origin);
        MHD_add_response_header(response, "Access-Control-Expose-Headers", "Location, Retry-After");
        MHD_add_response_header(response, MHD_HTTP_HEADER_VARY, "Origin");
    }
}

static void reply(kv_exchange *exchange, unsigned status, const char *type,
                  struct MHD_Response *response) {
    add_headers(exchange, type, kv_required(response));
    exchange->status = status;
    exchange->response = response;
    kv_exchange_resume_if_ready(exchange);
}

void kv_reply_text(kv_exchange *exchange, unsigned status, const char *type, char *owned,
                   size_t size) {
    reply(exchange, status, type,
          MHD_create_response_from_buffer(size, owned, MHD_RESPMEM_MUST_FREE));
}

void kv_reply_borrowed(kv_exchange *exchange, const char *type, const void *bytes, size_t size) {
    reply(exchange, MHD_HTTP_OK, type,
          MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT));
}

static void reply_json_as(kv_exchange *exchange, unsigned status, const char *type, json_t *json) {
    char *text = kv_json_dump(json);
    json_decref(json);
    kv_reply_text(exchange, status, type, text, strlen(text));
}

void kv_reply_json(kv_exchange *exchange, unsigned status, json_t *stolen) {
    reply_json_as(exchange, status, "application/json", stolen);
}

void kv_reply_json_text(kv_exchange *exchange, char *owned) {
    kv_reply_text(exchange, MHD_HTTP_OK, "application/json", owned, strlen(owned));
}

void kv_reply_error(kv_exchange *exchange, const kv_error *error) {
    if (error->kind == KV_BUSY || error->kind == KV_UNAVAILABLE)
        kv_reply_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, "5");
    if (error->kind == KV_UNAUTHORIZED)
        kv_reply_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (error->kind == KV_INTERNAL)
        kv_log("internal error: %s", error->detail);
    reply_json_as(exchange, error->kind, "application/problem+json", kv_problem_json(error));
}

void kv_reply_file(kv_exchange *exchange, const char *type, int descriptor) {
    struct stat facts;
    if (fstat(descriptor, &facts) == 0) {
        reply(exchange, MHD_HTTP_OK, type,
              MHD_create_response_from_fd64(facts.st_size, descriptor));
        return;
    }
    kv_error error;
    kv_disk_fail(&error, "read a file");
    close(descriptor);
    kv_reply_error(exchange, &error);
}

static void make_piece(kv_exchange *exchange) {
    free(exchange->piece);
    FILE *piece = kv_required(open_memstream(&exchange->piece, &exchange->piece_size));
    exchange->stream_step = exchange->stream->next(exchange->stream, piece);
    if (ferror(piece) | fclose(piece))
        exchange->stream_step = KV_STREAM_FAILED;
    exchange->piece_sent = 0;
}

static ssize_t read_stream(void *context, uint64_t position, char *block, size_t room) {
    (void)position;
    kv_exchange *exchange = context;
    if (exchange->suspended)
        return 0;
    if (exchange->stream_step == KV_STREAM_FAILED)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = MIN(room, exchange->piece_size - exchange->piece_sent);
    if (size) {
        memcpy(block, exchange->piece + exchange->piece_sent, size);
        exchange->piece_sent += size;
        return size;
    }
    if (exchange->stream_step == KV_STREAM_END)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (exchange->server->out_of_grace)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    kv_exchange_defer(exchange, KV_ON_READER, make_piece);
    kv_exchange_continue(exchange);
    return 0;
}

void kv_reply_stream(kv_exchange *exchange, const char *type, kv_stream *stream) {
    exchange->stream = stream;
    reply(exchange, MHD_HTTP_OK, type,
          MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, exchange,
                                            NULL));
}
