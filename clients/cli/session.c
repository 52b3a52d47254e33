#include "clients/cli/session.h"

#include "clients/cli/json.h"
#include "clients/cli/local.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char default_url[] = "http://127.0.0.1:7411";

static const char *setting(const kv_arguments *arguments, const char *option,
                           const char *variable) {
    const char *given = kv_option(arguments, option), *inherited = getenv(variable);
    return given ? given : inherited && *inherited ? inherited : NULL;
}

kv_server *kv_connect(const kv_arguments *arguments, const char *url) {
    url = url ? url : setting(arguments, "server", "KEVAL_SERVER");
    return kv_server_open(url ? url : default_url, getenv("KEVAL_TOKEN"),
                          setting(arguments, "cacert", "KEVAL_CACERT"));
}

bool kv_wants_local(const kv_arguments *arguments) {
    return kv_option(arguments, "local") || kv_option(arguments, "plugin") ||
           kv_option(arguments, "db");
}

static kv_session open_private(const kv_arguments *arguments) {
    return (kv_session){.arguments = arguments,
                        .server = kv_local_start(arguments),
                        .is_private = true,
                        .is_forgetful = !kv_option(arguments, "db")};
}

static kv_session open_named(const kv_arguments *arguments) {
    if (kv_local_option_given(arguments))
        kv_die("--%s sets up a private daemon, so it needs --local",
               kv_local_option_given(arguments));
    return (kv_session){.arguments = arguments, .server = kv_connect(arguments, NULL)};
}

static bool answers(kv_server *server) {
    kv_error error;
    json_t *health = kv_try(server, (kv_call){.path = "/healthz"}, &error);
    json_decref(health);
    return server->has_answered;
}

static kv_session open_any(const kv_arguments *arguments) {
    if (kv_wants_local(arguments))
        return open_private(arguments);
    kv_session session = open_named(arguments);
    if (setting(arguments, "server", "KEVAL_SERVER") || answers(session.server))
        return session;
    kv_session_close(&session);
    kv_note("no daemon at %s; using a private one, which keeps no history", default_url);
    return open_private(arguments);
}

/* The daemon names plugins, so ask it. */
static char *only_plugin(kv_server *server) {
    json_t *backends = kv_get(server, "/v1/backends"), *backend;
    size_t i;
    char *name = NULL;
    json_array_foreach(kv_at(backends, "items"), i, backend) {
        if (!name && kv_text_is(backend, "kind", "plugin"))
            name = kv_duplicate(kv_text_at(backend, "name"));
    }
    json_decref(backends);
    return name;
}

char *kv_external_backend(const char *name) {
    if (name && !kv_is_external(name))
        return kv_format("external:%s", name);
    return kv_duplicate(name ? name : "external");
}

static char *chosen_backend(const kv_session *session) {
    const kv_arguments *arguments = session->arguments;
    const char *name = kv_option(arguments, "backend");
    if (kv_option(arguments, "exec") || arguments->command->groups & KV_FOR_FILES)
        return kv_external_backend(name);
    if (name)
        return kv_duplicate(name);
    bool has_one_plugin = kv_option(arguments, "plugin") && !kv_option_at(arguments, "plugin", 1);
    return has_one_plugin ? only_plugin(session->server) : NULL;
}

static void refuse_two_daemons(const kv_arguments *arguments) {
    if (kv_wants_local(arguments) && kv_option(arguments, "server") &&
        !(arguments->command->groups & KV_FINDS_JOBS))
        kv_die("--local, --db and --plugin start a private daemon, so they can't go with --server");
}

kv_session kv_session_to_judge(const kv_arguments *arguments) {
    refuse_two_daemons(arguments);
    if (kv_option(arguments, "exec") && kv_option(arguments, "plugin"))
        kv_die("--exec and --plugin each name a kernel; give one");
    kv_session session = open_any(arguments);
    session.backend = chosen_backend(&session);
    return session;
}

kv_session kv_session_to_read(const kv_arguments *arguments) {
    refuse_two_daemons(arguments);
    if (!kv_wants_local(arguments))
        return open_named(arguments);
    const char *db = kv_option(arguments, "db");
    if (!db)
        kv_die("a fresh private daemon has no history; name a database with --db FILE");
    if (access(db, F_OK) != 0)
        kv_die("there is no database %s", db);
    return open_private(arguments);
}

void kv_session_close(kv_session *session) {
    kv_server_close(session->server);
    free(session->backend);
}
