/* The socket that the daemon serves on. */
#pragma once

#include "daemon/base/error.h"

typedef struct {
    int socket;
    bool is_loopback;
    char authority[320]; /* HOST:PORT, with the port that it got */
} kv_listener;

/* `address` is HOST:PORT, [IPV6]:PORT, or a port alone for loopback. */
bool kv_listen(kv_listener *listener, const char *address, bool loopback_only, kv_error *error);
