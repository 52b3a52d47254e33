#include "daemon/http/state.h"

static void keep_polling_brief(uv_idle_t *due) {
    (void)due;
}

void kv_server_wake(kv_server *server) {
    uv_idle_start(&server->due, keep_polling_brief);
}

int kv_connection_socket(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool kv_connection_is_surplus(struct MHD_Connection *connection) {
    return !MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}
