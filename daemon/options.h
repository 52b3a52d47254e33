/* kevald's settings, from its flags and its configuration file. */
#pragma once

#include "daemon/base/error.h"

#include <stdint.h>
#include <stdio.h>

typedef struct {
    char **items;
    size_t count;
} kv_texts;

/* A text that wasn't given is NULL. */
typedef struct {
    char *listen, *db, *config, *host_name, *target, *token_file, *tls_cert, *tls_key;
    kv_texts plugins, plugin_folders, plugin_writable, origins;
    int64_t threads, max_connections, idle_timeout_s, upload_expiry_s;
    int64_t memory_limit, plugin_memory, upload_quota;
    double retain_days;
    bool plugin_network, plugin_unconfined, exit_with_parent, help, version;
} kv_options;

/* Over the defaults already in `options`: the file named by --config, then the flags. Free the
 * options afterwards, even on failure. */
bool kv_options_read(kv_options *options, int count, char **arguments, kv_error *error);
void kv_options_free(kv_options *options);
void kv_options_print_help(FILE *stream);
