/* Closing a socket with unread bytes resets it, and a client that is still sending then loses the
 * reply that says why. So a copy of the socket stays open for a while, dropping what arrives. */
#include "daemon/http/linger.h"

#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_LINGERERS = 128, LINGER_MS = 5000 };

typedef struct kv_lingerer {
    uv_poll_t readable;
    uv_timer_t limit;
    kv_server *server;
    int socket, open_handles;
    LIST_ENTRY(kv_lingerer) link;
} kv_lingerer;

static void release_handle(uv_handle_t *handle) {
    kv_lingerer *self = handle->data;
    if (--self->open_handles == 0)
        free(self);
}

static void give_up(kv_lingerer *self) {
    LIST_REMOVE(self, link);
    self->server->lingerer_count--;
    uv_close((uv_handle_t *)&self->readable, release_handle);
    uv_close((uv_handle_t *)&self->limit, release_handle);
    close(self->socket);
}

static void drop_bytes(uv_poll_t *readable, int status, int kinds) {
    (void)kinds;
    kv_lingerer *self = readable->data;
    char sink[64 << 10];
    ssize_t dropped = status < 0 ? 0 : recv(self->socket, sink, sizeof sink, MSG_DONTWAIT);
    if (dropped == 0 || (dropped < 0 && errno != EAGAIN))
        give_up(self);
}

static void run_out(uv_timer_t *limit) {
    give_up(limit->data);
}

void kv_linger(kv_server *server, int socket) {
    int copy = server->lingerer_count < MAX_LINGERERS ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    kv_lingerer *self = kv_allocate(1, sizeof *self);
    *self = (kv_lingerer){.server = server, .socket = copy, .open_handles = 2};
    uv_poll_init(server->events.loop, &self->readable, copy);
    uv_timer_init(server->events.loop, &self->limit);
    self->readable.data = self->limit.data = self;
    uv_poll_start(&self->readable, UV_READABLE, drop_bytes);
    uv_timer_start(&self->limit, run_out, LINGER_MS, 0);
    LIST_INSERT_HEAD(&server->lingerers, self, link);
    server->lingerer_count++;
}

void kv_lingerers_close(kv_server *server) {
    while (!LIST_EMPTY(&server->lingerers))
        give_up(LIST_FIRST(&server->lingerers));
}
