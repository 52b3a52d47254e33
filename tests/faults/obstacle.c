/* A plugin that holds a job up, or takes its daemon down. It computes nothing, so a job that gets
 * past it is skipped. Its argument is "fatal", or the path of a file to wait for. */
#include <keval/plugin.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

int keval_run_v1(keval_call *call) {
    if (strcmp(call->argument, "fatal") == 0) {
        kill(getppid(), SIGKILL);
        pause();
    }
    while (access(call->argument, F_OK) != 0)
        usleep(2000);
    return KEVAL_UNSUPPORTED;
}
