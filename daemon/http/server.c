#include "daemon/http/server.h"

#include "daemon/base/memory.h"
#include "daemon/http/certificate.h"
#include "daemon/http/linger.h"
#include "daemon/http/pools.h"
#include "daemon/http/receive.h"

#include <stdlib.h>
#include <unistd.h>

/* Past the limit, a few more connections are taken, to be told why they are refused. */
enum { SURPLUS_CONNECTIONS = 64, SURPLUS_TIMEOUT_S = 2, GRACE_MS = 3000, HANGUP_CHECK_MS = 1000 };

int kv_server_pool_size(void) {
    return kv_pools_size();
}

static void wake_on_event(uv_poll_t *events, int status, int kinds) {
    (void)status;
    (void)kinds;
    kv_server_wake(events->data);
}

static void wake_on_timeout(uv_timer_t *timeout) {
    kv_server_wake(timeout->data);
}

static void run_if_due(uv_check_t *after_poll) {
    kv_server *server = after_poll->data;
    if (!uv_is_active((uv_handle_t *)&server->due))
        return;
    uv_idle_stop(&server->due);
    MHD_run(server->mhd);
    kv_server_run_batch(server);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(server->mhd, &timeout_ms) == MHD_NO)
        uv_timer_stop(&server->timeout);
    else if (timeout_ms)
        uv_timer_start(&server->timeout, wake_on_timeout, timeout_ms, 0);
    else
        kv_server_wake(server);
}

static void check_for_hangups(uv_timer_t *timer) {
    kv_hangups_announce(&((kv_server *)timer->data)->hangups);
}

/* A connection's context is the server if it is within the limit. */
static void count_connection(void *context, struct MHD_Connection *connection, void **slot,
                             enum MHD_ConnectionNotificationCode event) {
    kv_server *server = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        server->connections -= *slot != NULL;
        kv_hangups_forget(&server->hangups, kv_connection_socket(connection));
        return;
    }
    kv_hangups_watch(&server->hangups, kv_connection_socket(connection));
    if (server->connections < server->settings.max_connections) {
        server->connections++;
        *slot = server;
    } else {
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, SURPLUS_TIMEOUT_S);
    }
}

static struct MHD_Daemon *start_mhd(kv_server *server) {
    const kv_server_settings *settings = &server->settings;
    bool tls = settings->tls;
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK2, 0, kv_certificate_present},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, settings->listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, settings->max_connections + SURPLUS_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, settings->idle_timeout_s, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)count_connection, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)kv_exchange_finish, server},
        {tls ? MHD_OPTION_ARRAY : MHD_OPTION_END, 0, tls_options},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, kv_exchange_receive, server, MHD_OPTION_ARRAY,
                            options, MHD_OPTION_END);
}

static void join_loop(kv_server *server, uv_loop_t *loop) {
    uv_poll_init(loop, &server->events,
                 MHD_get_daemon_info(server->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_timer_init(loop, &server->timeout);
    uv_timer_init(loop, &server->grace);
    uv_timer_init(loop, &server->hangup_check);
    uv_idle_init(loop, &server->due);
    uv_check_init(loop, &server->after_poll);
    server->events.data = server->timeout.data = server->grace.data = server->due.data =
        server->after_poll.data = server->hangup_check.data = server;
    uv_timer_start(&server->hangup_check, check_for_hangups, HANGUP_CHECK_MS, HANGUP_CHECK_MS);
    uv_poll_start(&server->events, UV_READABLE, wake_on_event);
    uv_check_start(&server->after_poll, run_if_due);
    kv_server_wake(server);
}

kv_server *kv_server_start(uv_loop_t *loop, const kv_server_settings *settings, kv_error *error) {
    kv_server *server = kv_allocate(1, sizeof *server);
    server->settings = *settings;
    for (int pool = 0; pool < KV_POOL_END; pool++)
        STAILQ_INIT(&server->pools[pool].line);
    server->mhd = start_mhd(server);
    if (!server->mhd) {
        kv_fail(error, KV_UNAVAILABLE, "can't start the HTTP server");
        free(server);
        return NULL;
    }
    join_loop(server, loop);
    return server;
}

static void end_grace(uv_timer_t *grace) {
    kv_server *server = grace->data;
    server->out_of_grace = true;
    kv_server_wake(server);
}

void kv_server_stop(kv_server *server) {
    server->stopping = true;
    int listener = MHD_quiesce_daemon(server->mhd);
    if (listener >= 0)
        close(listener);
    uv_timer_start(&server->grace, end_grace, GRACE_MS, 0);
}

bool kv_server_is_busy(const kv_server *server) {
    return server->suspended || (server->exchanges && !server->out_of_grace);
}

static void release_handle(uv_handle_t *handle) {
    kv_server *server = handle->data;
    if (--server->open_handles == 0)
        free(server);
}

void kv_server_close(kv_server *server) {
    void *handles[] = {&server->events, &server->timeout,    &server->grace,
                       &server->due,    &server->after_poll, &server->hangup_check};
    server->open_handles = sizeof handles / sizeof *handles;
    for (int i = 0; i < server->open_handles; i++)
        uv_close(handles[i], release_handle);
    MHD_stop_daemon(server->mhd);
    kv_lingerers_close(server);
    free(server->hangups.sockets);
}
