/* Running handlers on and off the loop, with the connection suspended meanwhile. */
#include "daemon/http/state.h"

static const int threads_of[KV_PLACE_END] = {
    [KV_ON_READER] = 4, [KV_ON_BULK] = 2, [KV_ON_PARSER] = 2, [KV_ON_DISK] = 4};

int kv_server_pool_size(void) {
    int total = 0;
    for (int place = 0; place < KV_PLACE_END; place++)
        total += threads_of[place];
    return total;
}

void kv_exchange_defer(kv_exchange *exchange, kv_place place, kv_handler *handler) {
    exchange->next = handler;
    exchange->next_place = place;
}

static void run_next(kv_exchange *exchange) {
    kv_handler *handler = exchange->next;
    exchange->next = NULL;
    handler(exchange);
}

static bool is_ready(const kv_exchange *exchange) {
    return !exchange->away && (exchange->response || !exchange->handled);
}

void kv_exchange_resume_if_ready(kv_exchange *exchange) {
    if (!is_ready(exchange) || !exchange->suspended)
        return;
    exchange->suspended = false;
    exchange->server->suspended--;
    MHD_resume_connection(exchange->connection);
    kv_server_wake(exchange->server);
}

static void work_away(uv_work_t *work) {
    run_next(work->data);
}

static void come_back(uv_work_t *work, int status);

static void fill_place(kv_server *server, kv_place place) {
    kv_exchange *first = STAILQ_FIRST(&server->places[place].line);
    if (!first || server->places[place].running == threads_of[place])
        return;
    STAILQ_REMOVE_HEAD(&server->places[place].line, link);
    server->places[place].running++;
    first->work.data = first;
    uv_queue_work(server->events.loop, &first->work, work_away, come_back);
}

void kv_exchange_continue(kv_exchange *exchange) {
    kv_server *server = exchange->server;
    while (exchange->next && exchange->next_place == KV_ON_LOOP)
        run_next(exchange);
    exchange->away = exchange->next;
    if (!is_ready(exchange) && !exchange->suspended) {
        exchange->suspended = true;
        server->suspended++;
        MHD_suspend_connection(exchange->connection);
    }
    if (exchange->away) {
        exchange->place = exchange->next_place;
        STAILQ_INSERT_TAIL(&server->places[exchange->place].line, exchange, link);
        fill_place(server, exchange->place);
    }
    kv_exchange_resume_if_ready(exchange);
}

static void come_back(uv_work_t *work, int status) {
    (void)status;
    kv_exchange *exchange = work->data;
    exchange->server->places[exchange->place].running--;
    fill_place(exchange->server, exchange->place);
    exchange->away = false;
    kv_exchange_continue(exchange);
    kv_server_wake(exchange->server); /* for one that has gone on to the next burst */
}

void kv_server_run_burst(kv_server *server) {
    for (kv_exchange *first; (first = STAILQ_FIRST(&server->places[KV_IN_BURST].line));) {
        STAILQ_REMOVE_HEAD(&server->places[KV_IN_BURST].line, link);
        run_next(first);
        first->away = false;
        kv_exchange_continue(first);
    }
}
