/* The runner's tie to the daemon. It, and all that it started, end when the daemon does. */
#pragma once

#include "daemon/runner/protocol.h"

#include <stdbool.h>

/* False if this process wasn't started by the daemon. */
bool kv_channel_open(void);

void kv_channel_receive(kv_runner_request *request, kv_runner_buffers *buffers);

/* Answers the latest request. Safe in a signal handler; does nothing in a forked copy. */
void kv_channel_send(kv_runner_reply *reply);

/* Ends a copy of the runner that the plugin forked and let return. */
void kv_channel_end_if_forked(void);
