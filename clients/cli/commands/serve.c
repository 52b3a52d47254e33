/* keval serve: a daemon that keeps its history, for as long as the command runs. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/daemon.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEVALD_CANNOT_START = 1 };

static void stop_daemon(void *daemon) {
    kv_daemon_stop(daemon, &(int){0});
}

static void announce(const char *url) {
    kv_print(KV_BOLD, "Dashboard: %s/", url);
    kv_end_line();
    printf("To keep your checks in its history, run this where you make them:\n"
           "  export KEVAL_SERVER=%s\n"
           "Serving until Ctrl-C.\n",
           url);
    fflush(stdout);
}

kv_exit kv_command_serve(const kv_arguments *arguments) {
    /* The XDG rules ignore a relative path, which would give each folder a history of its own. */
    const char *state = getenv("XDG_STATE_HOME");
    if (state && *state != '/')
        unsetenv("XDG_STATE_HOME");

    char **words = kv_allocate(arguments->operand_count + 2, sizeof *words);
    memcpy(words + 1, arguments->operands, arguments->operand_count * sizeof *words);
    kv_daemon daemon;
    kv_daemon_start(&daemon, words, STDERR_FILENO);
    free(words);
    if (*daemon.url)
        announce(daemon.url);

    kv_cleanup_add(stop_daemon, &daemon);
    kv_child_await(daemon.pid, INFINITY);
    kv_stop_if_requested();
    kv_cleanup_remove(&daemon);

    int status;
    kv_child_finish(daemon.pid, 0, &status);
    if (WIFSIGNALED(status))
        kv_die("the daemon died: %s", strsignal(WTERMSIG(status)));
    if (!*daemon.url && WEXITSTATUS(status) == KEVALD_CANNOT_START)
        kv_die("the daemon did not start. If one is serving already, use that, or give this one "
               "its own --listen PORT and --db FILE");
    if (!*daemon.url && status == 0)
        kv_die(
            "the daemon ended without serving. Give an option such as --version to kevald itself");
    return *daemon.url && status == 0 ? KV_EXIT_PASS : KV_EXIT_TROUBLE;
}
