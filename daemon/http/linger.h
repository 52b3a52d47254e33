/* Reading on from a socket that is about to be closed with its request unread. */
#pragma once

#include "daemon/http/state.h"

void kv_linger(kv_server *server, int socket);
void kv_lingerers_close(kv_server *server);
