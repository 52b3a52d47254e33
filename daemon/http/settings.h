/* What the server is given at start, and its fixed limits. */
#pragma once

#include "daemon/http/access.h"

enum { KV_MAX_BODY = 16 << 20, KV_MAX_WAIT_S = 300 };

typedef struct {
    struct kv_store *store;
    struct kv_jobs *jobs;
} kv_services;

typedef struct {
    int listener; /* a listening socket, which the server takes */
    const kv_access *access;
    bool tls; /* with what kv_certificate_install was given */
    int max_connections;
    int idle_timeout_s;
    kv_services services;
} kv_server_settings;

typedef struct kv_server kv_server;
