/* Running handlers on and off the loop, with the connection suspended meanwhile. */
#pragma once

#include "daemon/http/state.h"

/* The threads of all pools. */
int kv_pools_size(void);

/* From a libmicrohttpd callback, runs what has been deferred. The connection is suspended until
 * that is done and, if the exchange is `handled`, until there is a reply. */
void kv_exchange_continue(kv_exchange *exchange);
void kv_exchange_resume_if_ready(kv_exchange *exchange);

/* After libmicrohttpd has run: the handlers that are KV_ON_LOOP_BATCHED. */
void kv_server_run_batch(kv_server *server);
