/* The private daemon of --local. */
#pragma once

#include "clients/cli/http.h"
#include "clients/cli/options.h"

/* Starts a kevald that only this keval can use and that ends when keval does. */
kv_server *kv_local_start(const kv_arguments *arguments);

/* The name of an option that was given and that only a private daemon can honour, or NULL. */
const char *kv_local_option_given(const kv_arguments *arguments);
