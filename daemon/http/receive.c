#include "daemon/http/receive.h"

#include "daemon/base/memory.h"
#include "daemon/http/exchange.h"
#include "daemon/http/linger.h"
#include "daemon/http/pools.h"
#include "daemon/http/router.h"
#include "daemon/jobs/jobs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SMALL_BODY = 16 << 10,     /* always taken */
    ALL_BODIES = 256 << 20,    /* in memory at once */
    SPOOL_PIECE = 256 << 10,   /* written to the disk at a time */
    MOST_DISCARDED = 256 << 20 /* of a refused body, to reach the point where a reply can go */
};

static bool fits(const kv_exchange *exchange, uint64_t size, kv_error *error) {
    if (exchange->route->spooled)
        return kv_spool_could_hold(exchange->scratch.spool, size, error);
    return size <= KV_MAX_BODY ||
           kv_fail(error, KV_TOO_LARGE, "the body is larger than the limit of %d bytes (%d MiB)",
                   KV_MAX_BODY, KV_MAX_BODY >> 20);
}

static bool is_welcome(kv_exchange *exchange, kv_error *error) {
    kv_server *server = exchange->server;
    if (server->stopping || kv_connection_is_surplus(exchange->connection)) {
        kv_reply_header(exchange, MHD_HTTP_HEADER_CONNECTION, "close");
        return server->stopping
                   ? kv_fail(error, KV_UNAVAILABLE, "the daemon is shutting down")
                   : kv_fail(error, KV_BUSY, "%d connections are open already (--max-connections)",
                             server->settings.max_connections);
    }
    return kv_access_check_site(server->settings.access,
                                kv_exchange_header(exchange, MHD_HTTP_HEADER_HOST),
                                kv_exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN), error);
}

static bool is_allowed(const kv_exchange *exchange, kv_permission needed, kv_error *error) {
    return kv_access_check_token(exchange->server->settings.access,
                                 kv_exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION),
                                 needed, error);
}

/* A browser's preflight carries no token, and learns nothing from the reply. */
static void allow_preflight(kv_exchange *exchange) {
    kv_reply_header(exchange, "Access-Control-Allow-Methods", "GET, POST, PUT");
    kv_reply_header(exchange, "Access-Control-Allow-Headers",
                    "Authorization, Content-Type, Idempotency-Key");
    kv_reply_header(exchange, "Access-Control-Max-Age", "600");
    kv_reply_text(exchange, MHD_HTTP_NO_CONTENT, NULL, NULL, 0);
}

static bool vet(kv_exchange *exchange, const char *method, const char *path, kv_error *error) {
    if (!is_welcome(exchange, error))
        return false;
    if (strcmp(method, "OPTIONS") == 0 && kv_exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN)) {
        allow_preflight(exchange);
        return true;
    }
    bool is_api = strncmp(path, "/v1", 3) == 0;
    if (!is_allowed(exchange, is_api ? KV_MAY_READ : KV_MAY_NOTHING, error) ||
        !kv_exchange_route(exchange, method, path, error))
        return false;
    bool writes = strcmp(exchange->route->method, "GET") != 0 || exchange->route->privileged;
    return is_allowed(exchange, writes ? KV_MAY_WRITE : KV_MAY_NOTHING, error) &&
           fits(exchange, kv_exchange_declared_size(exchange), error);
}

static enum MHD_Result send_reply(kv_exchange *exchange) {
    return MHD_queue_response(exchange->connection, exchange->status, exchange->response);
}

/* Replying before the body closes the connection, which is worth it only to be spared a body. */
static enum MHD_Result end_head(kv_exchange *exchange) {
    exchange->past_head = true;
    exchange->cut_short =
        exchange->response && (kv_exchange_declared_size(exchange) ||
                               kv_exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING));
    return exchange->cut_short ? send_reply(exchange) : MHD_YES;
}

static enum MHD_Result begin(kv_exchange *exchange, const char *method, const char *path) {
    kv_error error;
    if (!vet(exchange, method, path, &error))
        kv_reply_error(exchange, &error);
    if (exchange->response || !exchange->route->precheck ||
        kv_exchange_declared_size(exchange) <= SPOOL_PIECE)
        return end_head(exchange);
    kv_exchange_defer(exchange, KV_ON_DISK, exchange->route->precheck);
    kv_exchange_continue(exchange);
    return MHD_YES;
}

static void drop_buffer(kv_exchange *exchange) {
    exchange->server->buffered_bytes -= exchange->capacity;
    free(exchange->buffer);
    exchange->buffer = NULL;
    exchange->capacity = exchange->buffered = 0;
}

/* Memory follows the bytes that arrive, not those that are announced. */
static bool buffer(kv_exchange *exchange, const char *data, size_t size, kv_error *error) {
    kv_server *server = exchange->server;
    size_t needed = exchange->buffered + size + 1;
    if (needed > exchange->capacity) {
        size_t capacity = MAX(needed, MIN(2 * exchange->capacity, KV_MAX_BODY + 1));
        if (needed > SMALL_BODY && server->buffered_bytes + capacity > ALL_BODIES)
            return kv_fail(error, KV_BUSY, "other requests' bodies fill their %d MiB of memory",
                           ALL_BODIES >> 20);
        server->buffered_bytes += capacity - exchange->capacity;
        exchange->buffer = kv_reallocate(exchange->buffer, capacity, 1);
        exchange->capacity = capacity;
    }
    memcpy(exchange->buffer + exchange->buffered, data, size);
    exchange->buffered += size;
    exchange->buffer[exchange->buffered] = '\0';
    return true;
}

static void write_piece(kv_exchange *exchange) {
    kv_error error;
    if (!kv_scratch_append(&exchange->scratch, exchange->buffer, exchange->buffered, &error)) {
        kv_scratch_discard(&exchange->scratch);
        kv_reply_error(exchange, &error);
    } else if (exchange->handled) {
        kv_exchange_defer(exchange, exchange->route->pool, exchange->route->handle);
    }
    exchange->buffered = 0;
}

/* No reply can go in the middle of a body, so the rest of a refused one is dropped. */
static enum MHD_Result take_bytes(kv_exchange *exchange, const char *data, size_t size) {
    kv_error error;
    exchange->received += size;
    if (exchange->server->out_of_grace)
        return MHD_NO;
    if (exchange->response) {
        drop_buffer(exchange);
        exchange->discarded += size;
        return exchange->discarded > MOST_DISCARDED ? MHD_NO : MHD_YES;
    }
    if (!fits(exchange, exchange->received, &error) || !buffer(exchange, data, size, &error)) {
        kv_reply_error(exchange, &error);
    } else if (exchange->route->spooled && exchange->buffered >= SPOOL_PIECE) {
        kv_exchange_defer(exchange, KV_ON_DISK, write_piece);
        kv_exchange_continue(exchange);
    }
    return MHD_YES;
}

static enum MHD_Result handle(kv_exchange *exchange) {
    if (!exchange->response) {
        const kv_route *route = exchange->route;
        exchange->handled = true;
        if (route->spooled)
            kv_exchange_defer(exchange, KV_ON_DISK, write_piece);
        else
            kv_exchange_defer(exchange, route->pool, route->handle);
        kv_exchange_continue(exchange);
    }
    return exchange->suspended ? MHD_YES : send_reply(exchange);
}

enum MHD_Result kv_exchange_receive(void *context, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *data, size_t *size, void **slot) {
    (void)version;
    kv_server *server = context;
    kv_exchange *exchange = *slot;
    if (!exchange) {
        *slot = exchange = kv_allocate(1, sizeof *exchange);
        exchange->server = server;
        exchange->connection = connection;
        exchange->wants_no_body = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
        exchange->scratch.spool = kv_jobs_spool(server->settings.services.jobs);
        server->exchanges++;
        return begin(exchange, method, path);
    }
    if (exchange->suspended) /* it may offer another chunk that it has read already */
        return MHD_YES;
    if (!exchange->past_head)
        return end_head(exchange);
    size_t taken = *size;
    *size = 0;
    return taken ? take_bytes(exchange, data, taken) : handle(exchange);
}

void kv_exchange_finish(void *context, struct MHD_Connection *connection, void **slot,
                        enum MHD_RequestTerminationCode reason) {
    kv_server *server = context;
    kv_exchange *exchange = *slot;
    if (!exchange)
        return;
    if (exchange->cut_short && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        kv_linger(server, kv_connection_socket(connection));
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    if (exchange->stream)
        exchange->stream->close(exchange->stream);
    if (exchange->release_kept)
        exchange->release_kept(exchange->kept);
    for (int i = 0; i < KV_MAX_CAPTURES; i++)
        free(exchange->captures[i]);
    drop_buffer(exchange);
    kv_scratch_discard(&exchange->scratch);
    server->unsent_bytes -= exchange->unsent_bytes;
    free(exchange->piece);
    free(exchange);
    *slot = NULL;
    server->exchanges--;
}
