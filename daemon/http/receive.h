/* An exchange's life, as libmicrohttpd's callbacks: its head is vetted, its body gathered, its
 * handler run, and its reply sent. */
#pragma once

#include "daemon/http/state.h"

enum MHD_Result kv_exchange_receive(void *context, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *data, size_t *size, void **slot);
void kv_exchange_finish(void *context, struct MHD_Connection *connection, void **slot,
                        enum MHD_RequestTerminationCode reason);
