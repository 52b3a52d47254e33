/* Which daemon a command talks to, and which kernel it judges there. */
#pragma once

#include "clients/cli/http.h"
#include "clients/cli/options.h"

typedef struct {
    const kv_arguments *arguments;
    kv_server *server;
    bool is_private;
    bool is_forgetful; /* its history ends with keval, so its ids lead nowhere */
    char *backend;     /* from --backend, --exec or the only --plugin; else NULL */
} kv_session;

/* For commands that judge. If no daemon is named and none answers at the default address, a
 * private one serves. */
kv_session kv_session_to_judge(const kv_arguments *arguments);

/* For commands that need a daemon's history. */
kv_session kv_session_to_read(const kv_arguments *arguments);

void kv_session_close(kv_session *session);

/* With the user's token and certificate. A NULL `url` is --server, KEVAL_SERVER or the default. */
kv_server *kv_connect(const kv_arguments *arguments, const char *url);

/* A new string with the backend for a kernel outside the daemon. `name` may be NULL. */
char *kv_external_backend(const char *name);

/* Whether --local or an option that implies it was given. */
bool kv_wants_local(const kv_arguments *arguments);
