#include "clients/cli/push.h"

#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/session.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_RETRY_S = 15 };

kv_server *kv_connect_central(const kv_arguments *arguments, const char *url) {
    kv_server *central = kv_connect(arguments, url);
    central->patience_s = kv_option_number(arguments, "retry", DEFAULT_RETRY_S);
    return central;
}

void kv_spool_prepare(const char *folder) {
    kv_make_folders(folder);
    if (kv_file_size(folder) >= 0 || access(folder, W_OK | X_OK) != 0)
        kv_die("unsent results can't be kept in \"%s\"; name a writable folder with --spool",
               folder);
}

char *kv_spool_run(kv_server *from, const char *run, const char *folder) {
    char *path = kv_format("%s/keval-unsent-%s.jsonl", folder, run), route[64];
    snprintf(route, sizeof route, "/v1/export?run=%s", run);
    kv_draft draft;
    kv_draft_start(&draft, path);
    kv_ask(from, (kv_call){.path = route, .sink = draft.file});
    kv_draft_commit(&draft, path);
    return path;
}

json_t *kv_push_file(kv_server *central, const char *path) {
    kv_error error;
    json_t *reply =
        kv_try(central, (kv_call){.method = "POST", .path = "/v1/import", .file = path}, &error);
    if (reply && !kv_at(reply, "jobs.imported")) {
        kv_fail(&error, KV_INTERNAL, "%s did not say that it took them; is it a kevald?",
                central->url);
        json_decref(reply);
        reply = NULL;
    }
    if (!reply) {
        kv_note("the push failed: %s", error.detail);
        kv_note("the results are still in %s; send them with keval push", path);
        return NULL;
    }
    if (fnmatch(KV_UNSENT_PATTERN, basename(path), 0) == 0 && unlink(path) != 0 && errno != ENOENT)
        kv_note("cannot remove %s, which was sent: %s", path, strerror(errno));
    return reply;
}
