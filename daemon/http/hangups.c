/* libmicrohttpd waits for edges, and takes a short read to mean that a socket is empty. So it
 * misses a close that comes with the last bytes, and would hold the connection, and the room that
 * its body takes, until the idle timeout. Shutting such a socket down makes a new edge, and loses
 * no bytes. */
#include "daemon/http/hangups.h"

#include "daemon/base/memory.h"

#include <sys/socket.h>

void kv_hangups_watch(kv_hangups *self, int socket) {
    if (socket >= self->count) {
        self->sockets = kv_reallocate(self->sockets, socket + 1, sizeof *self->sockets);
        while (self->count <= socket)
            self->sockets[self->count++] = (struct pollfd){.fd = -1, .events = POLLRDHUP};
    }
    self->sockets[socket].fd = socket;
}

void kv_hangups_forget(kv_hangups *self, int socket) {
    self->sockets[socket].fd = -1;
}

void kv_hangups_announce(kv_hangups *self) {
    if (poll(self->sockets, self->count, 0) <= 0)
        return;
    for (int socket = 0; socket < self->count; socket++)
        if (self->sockets[socket].revents)
            shutdown(socket, SHUT_RD);
}
