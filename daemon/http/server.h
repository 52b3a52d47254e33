/* libmicrohttpd, driven by the libuv loop. */
#pragma once

#include "daemon/http/settings.h"

#include <uv.h>

/* The pool threads that handlers can occupy at once. */
int kv_server_pool_size(void);

kv_server *kv_server_start(uv_loop_t *loop, const kv_server_settings *settings, kv_error *error);

/* Takes no more connections, and refuses further requests. Run the loop while it is busy, close it,
 * and run the loop again. Slow clients get a few seconds to finish. */
void kv_server_stop(kv_server *server);
bool kv_server_is_busy(const kv_server *server);
void kv_server_close(kv_server *server);
