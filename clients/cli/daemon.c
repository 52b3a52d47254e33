#include "clients/cli/daemon.h"

#include "clients/cli/files.h"
#include "clients/cli/process.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STOP_LIMIT_S = 10 };

void kv_daemon_start(kv_daemon *daemon, char **words, int errors) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        kv_die("cannot make a pipe: %s", strerror(errno));
    char *beside = kv_find_beside("kevald");
    words[0] = beside && kv_file_size(beside) >= 0 ? beside : "kevald";
    *daemon = (kv_daemon){.pid = kv_child_start(words, ends[1], errors)};
    free(beside);
    close(ends[1]);
    FILE *output = kv_required(fdopen(ends[0], "r"));
    if (fscanf(output, "listening on %127s", daemon->url) != 1)
        *daemon->url = '\0';
    fclose(output);
}

bool kv_daemon_stop(const kv_daemon *daemon, int *status) {
    kill(daemon->pid, SIGTERM);
    return kv_child_finish(daemon->pid, STOP_LIMIT_S, status);
}
