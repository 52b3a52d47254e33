/* The daemon's parts, put together from its options and taken apart in order. */
#pragma once

#include "daemon/options.h"

/* Prints the address once it listens, and serves until SIGTERM or SIGINT. False if it can't start.
 */
bool kv_serve(const kv_options *options, kv_error *error);
