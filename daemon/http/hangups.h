/* Has libmicrohttpd notice the clients that have gone. */
#pragma once

#include <poll.h>

/* The connections' sockets, each at its own number. Start from all zeros, and free `sockets`. */
typedef struct {
    struct pollfd *sockets;
    int count;
} kv_hangups;

void kv_hangups_watch(kv_hangups *self, int socket);
void kv_hangups_forget(kv_hangups *self, int socket);
void kv_hangups_announce(kv_hangups *self);
