/* Requests to one daemon. */
#pragma once

#include "daemon/base/error.h"

#include <curl/curl.h>
#include <jansson.h>

typedef struct {
    CURL *curl;
    char *url;          /* with no slash at its end */
    char *token;        /* or NULL */
    const char *cacert; /* or NULL */
    bool is_loopback;
    bool has_answered;

    /* How long a request is retried. If negative: not at all until the daemon has answered once,
     * and from then on long enough for it to restart. */
    double patience_s;
} kv_server;

typedef struct {
    const char *method; /* GET if NULL */
    const char *path;
    const json_t *json; /* the body, or */
    const char *file;   /* the path of a file that is */
    FILE *sink;         /* takes the reply in place of JSON; must be a regular file */
} kv_call;

/* `token` may be NULL. Dies if the URL isn't one. */
kv_server *kv_server_open(const char *url, const char *token, const char *cacert);
void kv_server_close(kv_server *server);

/* The reply's JSON, or null where it went to a sink. On failure NULL, and the error's kind is the
 * HTTP status, or 0 if none came. What is worth another try is retried with backoff. */
json_t *kv_try(kv_server *server, kv_call call, kv_error *error);

/* The same, but dies on failure. */
json_t *kv_ask(kv_server *server, kv_call call);
json_t *kv_get(kv_server *server, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes a reply to a file, in place. */
void kv_download(kv_server *server, const char *path, const char *file);

/* Adds an escaped `name=value` to the query of a path from kv_format, which it replaces. */
void kv_add_query(char **path, const char *name, const char *value);
