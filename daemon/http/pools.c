#include "daemon/http/pools.h"

static const int threads_of[KV_POOL_END] = {
    [KV_ON_READER] = 4, [KV_ON_BULK] = 2, [KV_ON_PARSER] = 2, [KV_ON_DISK] = 4};

int kv_pools_size(void) {
    int total = 0;
    for (int pool = 0; pool < KV_POOL_END; pool++)
        total += threads_of[pool];
    return total;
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

static void fill_pool(kv_server *server, kv_pool pool) {
    kv_exchange *first = STAILQ_FIRST(&server->pools[pool].line);
    if (!first || server->pools[pool].running == threads_of[pool])
        return;
    STAILQ_REMOVE_HEAD(&server->pools[pool].line, link);
    server->pools[pool].running++;
    first->work.data = first;
    uv_queue_work(server->events.loop, &first->work, work_away, come_back);
}

void kv_exchange_continue(kv_exchange *exchange) {
    kv_server *server = exchange->server;
    while (exchange->next && exchange->next_pool == KV_ON_LOOP)
        run_next(exchange);
    exchange->away = exchange->next;
    if (!is_ready(exchange) && !exchange->suspended) {
        exchange->suspended = true;
        server->suspended++;
        MHD_suspend_connection(exchange->connection);
    }
    if (exchange->away) {
        exchange->pool = exchange->next_pool;
        STAILQ_INSERT_TAIL(&server->pools[exchange->pool].line, exchange, link);
        fill_pool(server, exchange->pool);
    }
    kv_exchange_resume_if_ready(exchange);
}

static void come_back(uv_work_t *work, int status) {
    (void)status;
    kv_exchange *exchange = work->data;
    exchange->server->pools[exchange->pool].running--;
    fill_pool(exchange->server, exchange->pool);
    exchange->away = false;
    kv_exchange_continue(exchange);
    kv_server_wake(exchange->server); /* for one that has gone on to the next batch */
}

void kv_server_run_batch(kv_server *server) {
    for (kv_exchange *first; (first = STAILQ_FIRST(&server->pools[KV_ON_LOOP_BATCHED].line));) {
        STAILQ_REMOVE_HEAD(&server->pools[KV_ON_LOOP_BATCHED].line, link);
        run_next(first);
        first->away = false;
        kv_exchange_continue(first);
    }
}
