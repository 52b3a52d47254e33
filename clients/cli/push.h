/* Results on their way to a central daemon, by way of a file that stays until they arrive. */
#pragma once

#include "clients/cli/http.h"
#include "clients/cli/options.h"

#define KV_UNSENT_PATTERN "keval-unsent-*.jsonl"

/* A NULL `url` is --server. Requests to it are retried for --retry seconds. */
kv_server *kv_connect_central(const kv_arguments *arguments, const char *url);

/* Dies unless results can be kept in the folder, which it makes. */
void kv_spool_prepare(const char *folder);

/* Writes a run's export to a new file in the folder, and returns its path. */
char *kv_spool_run(kv_server *from, const char *run, const char *folder);

/* The import's reply, or NULL after saying why. A file from kv_spool_run is removed once it is in.
 */
json_t *kv_push_file(kv_server *central, const char *path);
