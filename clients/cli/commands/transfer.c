/* push and backup: history into a daemon, and out of one. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/push.h"
#include "clients/cli/session.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static kv_exit push_one(const kv_arguments *arguments, kv_server *central, const char *path) {
    json_t *reply = kv_push_file(central, path);
    if (!reply) {
        central->patience_s = 0; /* one wait is enough for a folder of files */
        return KV_EXIT_TROUBLE;
    }
    if (kv_option(arguments, "json")) {
        kv_print_json(reply);
    } else {
        kv_print(KV_PLAIN, "%s: %lld jobs sent, %lld were there already", path,
                 kv_integer_at(reply, "jobs.imported"), kv_integer_at(reply, "jobs.skipped"));
        kv_end_line();
    }
    json_decref(reply);
    return KV_EXIT_PASS;
}

static int is_unsent(const struct dirent *entry) {
    return fnmatch(KV_UNSENT_PATTERN, entry->d_name, 0) == 0;
}

static kv_exit push_folder(const kv_arguments *arguments, kv_server *central, const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_unsent, alphasort);
    if (count < 0 && errno == ENOTDIR)
        kv_die("%s is neither a regular file nor a folder; save the export to a file", folder);
    if (count < 0)
        kv_die("cannot read %s: %s", folder, strerror(errno));
    if (count == 0)
        kv_note("nothing is waiting in %s", folder);
    kv_exit status = KV_EXIT_PASS;
    for (int i = 0; i < count; i++) {
        char *path = kv_format("%s/%s", folder, entries[i]->d_name);
        if (kv_file_size(path) >= 0) /* its own run may have sent it meanwhile */
            status = kv_exit_worse(status, push_one(arguments, central, path));
        free(path);
        free(entries[i]);
    }
    free(entries);
    return status;
}

kv_exit kv_command_push(const kv_arguments *arguments) {
    kv_server *central = kv_connect_central(arguments, NULL);
    kv_exit status = arguments->operand_count ? KV_EXIT_PASS : push_folder(arguments, central, ".");
    for (int i = 0; i < arguments->operand_count; i++) {
        const char *path = arguments->operands[i];
        status =
            kv_exit_worse(status, kv_file_size(path) >= 0 ? push_one(arguments, central, path)
                                                          : push_folder(arguments, central, path));
    }
    kv_server_close(central);
    return status;
}

static bool is_database(FILE *file) {
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic];
    return fflush(file) == 0 && pread(fileno(file), start, sizeof start, 0) == sizeof start &&
           memcmp(start, magic, sizeof magic) == 0;
}

static void refuse_to_replace(const kv_arguments *arguments, const char *path) {
    if (access(path, F_OK) != 0)
        return;
    if (kv_file_size(path) < 0)
        kv_die("%s is not a regular file; name the backup's file", path);
    char *journal = kv_format("%s-wal", path);
    if (kv_file_size(journal) >= 0)
        kv_die("%s is a database in use, as %s shows; name another file", path, journal);
    free(journal);
    if (!kv_option(arguments, "force"))
        kv_die("%s exists; --force replaces it", path);
}

kv_exit kv_command_backup(const kv_arguments *arguments) {
    const char *path = arguments->operands[0];
    kv_session session = kv_session_to_read(arguments);
    refuse_to_replace(arguments, path);
    kv_draft draft;
    kv_draft_start(&draft, path);
    fchmod(fileno(draft.file), 0600); /* as the database is */
    const char *route =
        kv_option(arguments, "no-tensors") ? "/v1/backup?tensors=false" : "/v1/backup";
    kv_ask(session.server, (kv_call){.path = route, .sink = draft.file});
    if (!is_database(draft.file))
        kv_die("%s sent something other than a database; is it a kevald?", session.server->url);
    kv_draft_commit(&draft, path);
    if (kv_option(arguments, "json"))
        printf("{\"bytes\": %lld}", kv_file_size(path));
    else
        kv_print(KV_PLAIN, "%s: %lld bytes", path, kv_file_size(path));
    kv_end_line();
    kv_session_close(&session);
    return KV_EXIT_PASS;
}
