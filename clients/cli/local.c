#include "clients/cli/local.h"

#include "clients/cli/daemon.h"
#include "clients/cli/files.h"
#include "clients/cli/terminal.h"
#include "daemon/base/entropy.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOG_TAIL = 3000, MAX_REPEATS = 64, MAX_WORDS = 2 * MAX_REPEATS + 16 };

/* kevald has flags of the same names. */
static const char *const machine_options[] = {
    "target",        "host-name",         "threads",
    "memory-limit",  "plugin-write",      "plugin-network",
    "plugin-memory", "plugin-unconfined", NULL};

static struct {
    kv_daemon child;
    char *log;
} private_daemon;

const char *kv_local_option_given(const kv_arguments *arguments) {
    if (arguments->command->groups & KV_FOR_MACHINE)
        for (const char *const *name = machine_options; *name; name++)
            if (kv_option(arguments, *name))
                return *name;
    return NULL;
}

static void stop_daemon(void *unused) {
    (void)unused;
    int status;
    if (kv_daemon_stop(&private_daemon.child, &status) && status != 0) {
        char *log = kv_read_tail(private_daemon.log, LOG_TAIL), *rest;
        for (char *line = strtok_r(log, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            kv_note("%s", line);
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM)
            kv_note("the private daemon died: %s", strsignal(WTERMSIG(status)));
        free(log);
    }
}

/* Other users of a shared node can reach its loopback port. */
static char *write_token_file(const char *token) {
    char *path = kv_format("%s/tokens", kv_scratch_folder());
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || dprintf(file, "write %s\n", token) < 0 || close(file) != 0)
        kv_die("cannot write %s: %s", path, strerror(errno));
    return path;
}

/* Gives where the next word goes. */
static char **pass_on(const kv_arguments *arguments, const char *name, char **words) {
    const char *value;
    if (kv_option_at(arguments, name, MAX_REPEATS))
        kv_die("--%s can be given %d times at most", name, MAX_REPEATS);
    if (!kv_option_takes_value(name) && kv_option(arguments, name))
        *words++ = kv_format("--%s", name);
    else
        for (size_t i = 0; (value = kv_option_at(arguments, name, i)); i++)
            *words++ = kv_format("--%s=%s", name, value);
    return words;
}

static void build_options(const kv_arguments *arguments, const char *token, char **words) {
    char *tokens = write_token_file(token);
    const char *db = kv_option(arguments, "db");
    *words++ = kv_duplicate("--listen=127.0.0.1:0");
    *words++ = kv_format("--token-file=%s", tokens);
    *words++ = db ? kv_format("--db=%s", db) : kv_format("--db=%s/keval.db", kv_scratch_folder());
    free(tokens);
    if (kv_local_option_given(arguments))
        for (const char *const *name = machine_options; *name; name++)
            words = pass_on(arguments, *name, words);
    pass_on(arguments, "plugin", words);
}

static void launch(const kv_arguments *arguments, const char *token) {
    char *words[MAX_WORDS] = {0};
    build_options(arguments, token, words + 1);
    private_daemon.log = kv_format("%s/kevald.log", kv_scratch_folder());
    FILE *log = kv_open(private_daemon.log, "we");
    kv_daemon_start(&private_daemon.child, words, fileno(log));
    kv_cleanup_add(stop_daemon, &private_daemon);
    fclose(log);
    for (char **word = words + 1; *word; word++)
        free(*word);
}

kv_server *kv_local_start(const kv_arguments *arguments) {
    char token[40];
    snprintf(token, sizeof token, "%016" PRIx64 "%016" PRIx64, kv_entropy(), kv_entropy());
    launch(arguments, token);
    if (!*private_daemon.child.url)
        kv_die("the private daemon, kevald from beside keval or from PATH, did not start");
    kv_server *server = kv_server_open(private_daemon.child.url, token, NULL);
    server->patience_s = 0;
    return server;
}
