/* The server and its exchanges, as the files of daemon/http share them. Handlers don't see this. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/jobs/spool.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/queue.h>

enum { KV_MAX_CAPTURES = 3, KV_MAX_REPLY_HEADERS = 4 };

/* The connections' sockets, each at its own number. Start from all zeros, and free `sockets`. */
typedef struct {
    struct pollfd *sockets;
    int count;
} kv_hangups;

struct kv_server {
    kv_server_settings settings;
    struct MHD_Daemon *mhd;
    uv_poll_t events;
    uv_timer_t timeout, grace, hangup_check;
    uv_idle_t due; /* active while libmicrohttpd has work that no event will announce */
    uv_check_t after_poll;
    int open_handles;

    int connections, exchanges, suspended;
    uint64_t buffered_bytes;
    _Atomic uint64_t unsent_bytes; /* of the replies that are held in memory */
    struct {
        int running;
        STAILQ_HEAD(, kv_exchange) line;
    } places[KV_PLACE_END];
    LIST_HEAD(, kv_lingerer) lingerers;
    int lingerer_count;
    kv_hangups hangups;
    bool stopping, out_of_grace;
};

struct kv_exchange {
    kv_server *server;
    struct MHD_Connection *connection;
    const kv_route *route;
    char *captures[KV_MAX_CAPTURES];

    /* The body, or what of a spooled one hasn't been written. */
    char *buffer;
    size_t buffered, capacity;
    uint64_t received, discarded;
    kv_scratch scratch;

    bool wants_no_body; /* a HEAD request */
    bool past_head, handled, suspended, cut_short;
    bool away; /* with another thread, or in line for one */
    kv_handler *next;
    kv_place next_place, place;
    uv_work_t work;
    STAILQ_ENTRY(kv_exchange) link;
    void *kept;
    void (*release_kept)(void *state);

    unsigned status;
    size_t unsent_bytes;
    struct MHD_Response *response;
    int header_count;
    struct {
        char *name, *value;
    } headers[KV_MAX_REPLY_HEADERS];

    kv_stream *stream;
    const char *stream_type;
    uint64_t stream_size; /* so far, for HEAD */
    kv_stream_step stream_step;
    size_t piece_size, piece_sent;
    char *piece;
};

/* server.c: has libmicrohttpd run in this turn of the loop, or the next. */
void kv_server_wake(kv_server *server);
int kv_connection_socket(struct MHD_Connection *connection);
bool kv_connection_is_surplus(struct MHD_Connection *connection);

/* receive.c: libmicrohttpd's callbacks. */
enum MHD_Result kv_exchange_receive(void *context, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *data, size_t *size, void **slot);
void kv_exchange_finish(void *context, struct MHD_Connection *connection, void **slot,
                        enum MHD_RequestTerminationCode reason);

/* router.c: sets the route and the captures, and checks the query's names. */
bool kv_exchange_route(kv_exchange *exchange, const char *method, const char *path,
                       kv_error *error);

/* places.c: from a libmicrohttpd callback, runs what has been deferred. The connection is suspended
 * until that is done and, if the exchange is `handled`, until there is a reply. */
void kv_exchange_continue(kv_exchange *exchange);
void kv_exchange_resume_if_ready(kv_exchange *exchange);

/* places.c: after libmicrohttpd has run. */
void kv_server_run_burst(kv_server *server);

/* linger.c: reads on from a socket that is about to be closed with its request unread. */
void kv_linger(kv_server *server, int socket);
void kv_lingerers_close(kv_server *server);

/* hangups.c: has libmicrohttpd notice the clients that have gone. */
void kv_hangups_watch(kv_hangups *self, int socket);
void kv_hangups_forget(kv_hangups *self, int socket);
void kv_hangups_announce(kv_hangups *self);
