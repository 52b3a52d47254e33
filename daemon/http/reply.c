#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/http/exchange.h"
#include "daemon/http/pools.h"
#include "daemon/jobs/disk.h"
#include "daemon/wire/problem.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    STREAM_BLOCK = 64 << 10,
    SMALL_REPLY = 64 << 10, /* always sent */
    ALL_REPLIES = 256 << 20 /* in memory at once, besides the last to be let in */
};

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

static void hold(kv_exchange *exchange, size_t size) {
    exchange->server->unsent_bytes += size - exchange->unsent_bytes;
    exchange->unsent_bytes = size;
}

/* A reply stays in memory until its client has read it. Only a GET can be refused this late. */
static bool refuse_if_crowded(kv_exchange *exchange) {
    if (exchange->server->unsent_bytes < ALL_REPLIES || strcmp(exchange->route->method, "GET") != 0)
        return false;
    kv_error error;
    kv_fail(&error, KV_BUSY,
            "replies that other clients have yet to read fill their %d MiB of memory",
            ALL_REPLIES >> 20);
    kv_reply_error(exchange, &error);
    return true;
}

void kv_reply_text(kv_exchange *exchange, unsigned status, const char *type, char *owned,
                   size_t size) {
    if (size > SMALL_REPLY && refuse_if_crowded(exchange)) {
        free(owned);
        return;
    }
    hold(exchange, size);
    reply(exchange, status, type,
          MHD_create_response_from_buffer(size, owned, MHD_RESPMEM_MUST_FREE));
}

void kv_reply_borrowed(kv_exchange *exchange, const char *type, const void *bytes, size_t size) {
    reply(exchange, MHD_HTTP_OK, type,
          MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT));
}

static void reply_json_as(kv_exchange *exchange, unsigned status, const char *type,
                          kv_writer *out) {
    char *text = kv_writer_finish_line(out);
    kv_reply_text(exchange, status, type, text, strlen(text));
}

void kv_reply_json(kv_exchange *exchange, unsigned status, kv_writer *unfinished) {
    reply_json_as(exchange, status, "application/json", unfinished);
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
    kv_writer out = {0};
    kv_write_problem(&out, error);
    reply_json_as(exchange, error->kind, "application/problem+json", &out);
}

void kv_reply_range(kv_exchange *exchange, const char *type, kv_file_range range) {
    reply(exchange, MHD_HTTP_OK, type,
          MHD_create_response_from_fd_at_offset64(range.size, range.file, range.offset));
}

void kv_reply_file(kv_exchange *exchange, const char *type, int descriptor) {
    kv_file_range range;
    kv_error error;
    if (kv_whole_file(descriptor, &range, &error)) {
        kv_reply_range(exchange, type, range);
        return;
    }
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
    hold(exchange, exchange->piece_size);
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

static struct MHD_Response *response_of_stream(kv_exchange *exchange, uint64_t size) {
    return MHD_create_response_from_callback(size, STREAM_BLOCK, read_stream, exchange, NULL);
}

static void measure_stream(kv_exchange *exchange);

static void measure_piece(kv_exchange *exchange) {
    make_piece(exchange);
    exchange->stream_size += exchange->piece_size;
    kv_exchange_defer(exchange, KV_ON_LOOP, measure_stream);
}

/* libmicrohttpd 0.9.75 sends a last chunk even after HEAD, which spoils the next reply. So HEAD
 * gets a length in place of chunks, and that must be the true one. */
static void measure_stream(kv_exchange *exchange) {
    if (exchange->stream_step == KV_STREAM_END) {
        reply(exchange, MHD_HTTP_OK, exchange->stream_type,
              response_of_stream(exchange, exchange->stream_size));
    } else if (exchange->stream_step == KV_STREAM_MORE && !exchange->server->out_of_grace) {
        kv_exchange_defer(exchange, KV_ON_READER, measure_piece);
    } else {
        kv_error error;
        kv_fail(&error, KV_UNAVAILABLE, "the history couldn't be read to its end");
        kv_reply_error(exchange, &error);
    }
}

void kv_reply_stream(kv_exchange *exchange, const char *type, kv_stream *stream) {
    exchange->stream = stream;
    exchange->stream_type = type;
    if (refuse_if_crowded(exchange))
        return;
    if (exchange->wants_no_body)
        kv_exchange_defer(exchange, KV_ON_LOOP, measure_stream);
    else
        reply(exchange, MHD_HTTP_OK, type, response_of_stream(exchange, MHD_SIZE_UNKNOWN));
}
