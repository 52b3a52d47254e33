/* The server and its exchanges, as the files of daemon/http share them. Handlers don't see this. */
#pragma once

#include "daemon/http/hangups.h"
#include "daemon/http/route.h"
#include "daemon/http/settings.h"
#include "daemon/http/stream.h"
#include "daemon/jobs/spool.h"

#include <microhttpd.h>
#include <sys/queue.h>
#include <uv.h>

enum { KV_MAX_CAPTURES = 3, KV_MAX_REPLY_HEADERS = 4 };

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
    } pools[KV_POOL_END];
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
    kv_pool next_pool, pool;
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

/* Has libmicrohttpd run in this turn of the loop, or the next. */
void kv_server_wake(kv_server *server);

int kv_connection_socket(struct MHD_Connection *connection);

/* Whether it came past --max-connections. */
bool kv_connection_is_surplus(struct MHD_Connection *connection);
