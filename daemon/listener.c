#include "daemon/listener.h"

#include "daemon/http/access.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char host[256];
    const char *port;
} endpoint;

static bool split(const char *address, endpoint *where, kv_error *error) {
    const char *colon = strrchr(address, ':');
    int length = colon ? (int)(colon - address) : 0;
    int brackets = length > 2 && address[0] == '[' && colon[-1] == ']';
    if (length)
        snprintf(where->host, sizeof where->host, "%.*s", length - 2 * brackets,
                 address + brackets);
    where->port = colon ? colon + 1 : address;
    size_t digits = strspn(where->port, "0123456789");
    return (digits && !where->port[digits] && strtol(where->port, NULL, 10) <= 65535) ||
           kv_invalid(error, "", "--listen takes HOST:PORT with a port up to 65535, not \"%s\"",
                      address);
}

static int open_socket(const struct addrinfo *found) {
    int on = 1;
    int listening = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listening < 0 || (setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                          bind(listening, found->ai_addr, found->ai_addrlen) == 0 &&
                          listen(listening, SOMAXCONN) == 0))
        return listening;
    close(listening);
    return -1;
}

static void name_listener(kv_listener *listener) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[256] = "", port[8] = "";
    getsockname(listener->socket, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->authority, sizeof listener->authority,
             bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

/* More clients reach an IPv4 address, so a name that has both gets that. */
static const struct addrinfo *preferred(const struct addrinfo *found) {
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET)
            return each;
    return found;
}

static bool listen_at(kv_listener *listener, const struct addrinfo *found, const char *address,
                      bool loopback_only, kv_error *error) {
    listener->is_loopback = kv_address_is_loopback(found->ai_addr);
    if (loopback_only && !listener->is_loopback)
        return kv_invalid(error, "",
                          "%s isn't a loopback address; serving a network needs --token-file",
                          address);
    listener->socket = open_socket(found);
    if (listener->socket < 0)
        return kv_fail(error, KV_UNAVAILABLE, "can't listen on %s: %s", address, strerror(errno));
    name_listener(listener);
    return true;
}

bool kv_listen(kv_listener *listener, const char *address, bool loopback_only, kv_error *error) {
    endpoint where = {.host = "127.0.0.1"};
    if (!split(address, &where, error))
        return false;
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(where.host, where.port, &hints, &found);
    if (failure)
        return kv_invalid(error, "", "can't listen on %s: %s", address, gai_strerror(failure));
    bool listening = listen_at(listener, preferred(found), address, loopback_only, error);
    freeaddrinfo(found);
    return listening;
}
