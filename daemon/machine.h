/* The defaults that depend on the machine, and what the process asks of it. */
#pragma once

#include "daemon/options.h"

kv_options kv_machine_defaults(void);

/* New strings. The database's is NULL without $XDG_STATE_HOME or $HOME. */
char *kv_machine_name(void);
char *kv_machine_cpu(void);
char *kv_machine_default_db(void);

/* Raises the limit on open files, and gives how many of `wanted` connections it leaves room for. */
int kv_machine_allow_connections(int wanted);

/* Before libuv's pool is first used. */
bool kv_machine_size_pool(int threads, kv_error *error);
