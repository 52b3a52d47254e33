/* A kevald that is keval's child. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    char url[128]; /* empty if it didn't start */
} kv_daemon;

/* Starts the kevald from beside keval, or else from PATH, and waits until it listens. `words` hold
 * its options after a first place that is left for the program. It logs to `errors`. */
void kv_daemon_start(kv_daemon *daemon, char **words, int errors);

/* Lets it finish its writes, and gives its wait status. False if it had to be killed. */
bool kv_daemon_stop(const kv_daemon *daemon, int *status);
