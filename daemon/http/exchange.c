#include "daemon/http/exchange.h"

#include "daemon/http/state.h"

#include <stdlib.h>
#include <string.h>

const kv_services *kv_exchange_services(const kv_exchange *exchange) {
    return &exchange->server->settings.services;
}

const char *kv_exchange_pattern(const kv_exchange *exchange) {
    return exchange->route->path;
}

const char *kv_exchange_capture(const kv_exchange *exchange, int index) {
    return exchange->captures[index];
}

typedef struct {
    const char *name, *value;
    int to_skip;
} query_search;

static enum MHD_Result match_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                       const char *value) {
    (void)kind;
    query_search *search = context;
    if (strcmp(name, search->name) != 0 || search->to_skip-- > 0)
        return MHD_YES;
    search->value = value ? value : "";
    return MHD_NO;
}

const char *kv_exchange_query(const kv_exchange *exchange, const char *name, int index) {
    query_search search = {.name = name, .to_skip = index};
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, match_parameter,
                              &search);
    return search.value;
}

const char *kv_exchange_header(const kv_exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

uint64_t kv_exchange_declared_size(const kv_exchange *exchange) {
    const char *length = kv_exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoull(length, NULL, 10) : 0;
}

const char *kv_exchange_body(const kv_exchange *exchange, size_t *size) {
    *size = exchange->buffered;
    return exchange->buffer ? exchange->buffer : "";
}

const char *kv_exchange_body_path(const kv_exchange *exchange) {
    return exchange->scratch.path;
}

kv_scratch *kv_exchange_body_file(kv_exchange *exchange) {
    return &exchange->scratch;
}

void kv_exchange_keep(kv_exchange *exchange, void *state, void (*release)(void *state)) {
    exchange->kept = state;
    exchange->release_kept = release;
}

void *kv_exchange_kept(const kv_exchange *exchange) {
    return exchange->kept;
}

void kv_exchange_defer(kv_exchange *exchange, kv_pool pool, kv_handler *handler) {
    exchange->next = handler;
    exchange->next_pool = pool;
}

bool kv_exchange_is_abandoned(const kv_exchange *exchange) {
    struct pollfd socket = {.fd = kv_connection_socket(exchange->connection), .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}
