/* Finding a request's route. */
#pragma once

#include "daemon/http/state.h"

/* Sets the route and the captures, and checks the query's names. */
bool kv_exchange_route(kv_exchange *exchange, const char *method, const char *path,
                       kv_error *error);
