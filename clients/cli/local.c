#include "clients/cli/local.h"

#include "clients/cli/files.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOP_LIMIT_S = 10, LOG_TAIL = 3000, MAX_REPEATS = 64, MAX_WORDS = 2 * MAX_REPEATS + 16 };

/* kevald has flags of the same names. */
static const char *const machine_options[] = {
    "target",        "host-name",         "threads",
    "memory-limit",  "plugin-write",      "plugin-network",
    "plugin-memory", "plugin-unconfined", NULL};

static struct {
    pid_t pid;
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
    kill(private_daemon.pid, SIGTERM);
    if (kv_child_finish(private_daemon.pid, STOP_LIMIT_S, &status) && status != 0) {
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

static void build_command(const kv_arguments *arguments, const char *token, char **words) {
    char *beside = kv_find_beside("kevald"), *tokens = write_token_file(token);
    const char *db = kv_option(arguments, "db");
    *words++ = beside ? beside : kv_duplicate("kevald");
    *words++ = kv_duplicate("--listen=127.0.0.1:0");
    *words++ = kv_format("--token-file=%s", tokens);
    *words++ = db ? kv_format("--db=%s", db) : kv_format("--db=%s/keval.db", kv_scratch_folder());
    free(tokens);
    if (kv_local_option_given(arguments))
        for (const char *const *name = machine_options; *name; name++)
            words = pass_on(arguments, *name, words);
    pass_on(arguments, "plugin", words);
}

/* Returns the daemon's stdout. */
static FILE *launch(const kv_arguments *arguments, const char *token) {
    char *words[MAX_WORDS] = {0};
    build_command(arguments, token, words);
    private_daemon.log = kv_format("%s/kevald.log", kv_scratch_folder());
    FILE *log = kv_open(private_daemon.log, "we");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        kv_die("cannot make a pipe: %s", strerror(errno));
    private_daemon.pid = kv_child_start(words, ends[1], fileno(log));
    kv_cleanup_add(stop_daemon, &private_daemon);
    close(ends[1]);
    fclose(log);
    for (char **word = words; *word; word++)
        free(*word);
    return fdopen(ends[0], "r");
}

kv_server *kv_local_start(const kv_arguments *arguments) {
    char token[40], url[128];
    snprintf(token, sizeof token, "%016llx%016llx", kv_random(), kv_random());
    FILE *output = launch(arguments, token);
    bool listens = output && fscanf(output, "listening on %127s", url) == 1;
    if (output)
        fclose(output);
    if (!listens)
        kv_die("the private daemon, kevald from beside keval or from PATH, did not start");
    kv_server *server = kv_server_open(url, token, NULL);
    server->patience_s = 0;
    return server;
}
